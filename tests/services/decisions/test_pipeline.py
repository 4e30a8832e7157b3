from calibrant import limits
from calibrant.runtime.settings import DecisionQuery


def get_pipeline(dataset, **query):
    pipelines = dataset.client.app.api.state.context.pipelines
    return dataset.client.portal.call(pipelines.get_pipeline, dataset.name, DecisionQuery(**query))


def test_cache_evicts_the_oldest_query_at_its_limit(fitted_dataset, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHED_QUERIES", 4)
    targets = [0.90, 0.91, 0.92, 0.93, 0.94]
    pipelines = [get_pipeline(fitted_dataset, target_accuracy=target) for target in targets]
    assert get_pipeline(fitted_dataset, target_accuracy=targets[1]) is pipelines[1]
    assert get_pipeline(fitted_dataset, target_accuracy=targets[0]) is not pipelines[0]


def test_a_settings_change_invalidates_the_cache(fitted_dataset):
    assert get_pipeline(fitted_dataset).settings.audit_rate == 0.05
    fitted_dataset.update_settings(audit_rate=0.5)
    assert get_pipeline(fitted_dataset).settings.audit_rate == 0.5
