"""An upper bound on uvicorn's throughput: read the request body and send a constant response."""

RESPONSE_START = {
    "type": "http.response.start",
    "status": 200,
    "headers": [(b"content-length", b"2")],
}


async def app(scope, receive, send):
    if scope["type"] == "http":
        while (await receive()).get("more_body"):
            pass
        await send(RESPONSE_START)
        await send({"type": "http.response.body", "body": b"{}"})
