import fastapi
import orders

app = fastapi.FastAPI()


@app.get("/cart/{id}")
def cart(id: int):
    with orders.tracer.start_as_current_span("find"):
        if id == 404:
            raise fastapi.HTTPException(404, "no such cart")
    return orders.check_out()
