from contextlib import closing

from calibrant.services.demo.messages import get_message
from calibrant.services.demo.seed import create_demo
from calibrant.storage.database import Database
from tests.conftest import create_test_client
from tests.support.http import DatasetClient, assert_problem_response, simulate_two_option_answers


def test_demo_is_marked_simulated_and_never_mixes_with_real_answers(create_database):
    url = create_database()
    with create_test_client(url) as client, closing(Database(url)) as database:
        demo = DatasetClient(client, "demo")
        create_demo(database)
        demo_view = demo.get()
        assert demo_view["simulated"]
        pool_demo = DatasetClient(client, "demo-unlabelled")
        queue = pool_demo.get("/queue")
        assert (queue["labelled"], queue["target_accuracy"]) == (0, 0.85)
        assert all(get_message(item["id"]) for item in queue["items"])
        pool_demo.submit_labels([{"id": queue["items"][0]["id"], "correct": True}])
        create_demo(database)
        assert pool_demo.get("/pool")["labelled"] == 1
        assert_problem_response(
            demo.request("PUT", "/answers", {"answers": simulate_two_option_answers(5)}), 409
        )
        assert demo.get() == demo_view

        demo.request("DELETE")
        demo.upload(simulate_two_option_answers(5))
        user_view = demo.get()
        create_demo(database)
        assert demo.get() == user_view
        assert not user_view["simulated"]
