"""The settings, the routes and the view, in one module."""

import orders
from django.http import Http404
from django.urls import path

SECRET_KEY = "only-for-a-test"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = __name__


def cart(request, id):
    if id == 404:
        raise Http404("no such cart")
    return orders.check_out()


urlpatterns = [path("cart/<int:id>", cart)]
