import flask
import orders

app = flask.Flask("shop")


@app.get("/cart/<int:id>")
def cart(id):
    with orders.tracer.start_as_current_span("find"):
        if id == 404:
            flask.abort(404)
    return orders.check_out()
