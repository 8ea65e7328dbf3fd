from allauth.account import views as allauth
from django.conf import settings
from django.urls import include, path
from django.views.i18n import JavaScriptCatalog

from agents import api as runs_api
from agents import views as runs
from approvals.api import requests as requests_api
from approvals.api.protocol import new_api
from approvals.views import accounts, deciding, editing, health, queue
from sayso.admin import site

api = new_api(title="Sayso", version="1", docs_url=None, openapi_url=None)
api.add_router("/requests", requests_api.router)
api.add_router("/runs", runs_api.router)

urlpatterns = [
    path("", queue.queue, name="queue"),
    path("requests/<uuid:request_id>", queue.show, name="request"),
    path("requests/<uuid:request_id>/arguments", queue.whole_arguments, name="whole_arguments"),
    path("requests/<uuid:request_id>/result", queue.whole_result, name="whole_result"),
    # What the desk's scripts call. These are not a public interface.
    path("desk/changes", queue.changes),
    path("desk/next", queue.next_request),
    path("desk/calls", deciding.calls),
    path("desk/bulk", deciding.bulk),
    path("desk/<uuid:request_id>/secrets", queue.show_secrets),
    path("desk/<uuid:request_id>/edit", editing.edit),
    path("desk/<uuid:request_id>/decision", deciding.decision),
    path("desk/<uuid:request_id>/resolution", deciding.resolution),
    path("desk/<uuid:request_id>/standing", deciding.standing),
    path("strings.js", JavaScriptCatalog.as_view(packages=["approvals"]), name="strings"),
    path("runs", runs.listing, name="runs"),
    path("runs/new", runs.new, name="new_run"),
    path("runs/<uuid:run_id>", runs.show, name="run"),
    path("runs/<uuid:run_id>/text", runs.whole, name="whole_run"),
    path("runs/<uuid:run_id>/cancel", runs.cancel, name="cancel_run"),
    path("runs/<uuid:run_id>/messages", runs.message, name="run_messages"),
    # Only these of allauth's pages: nobody signs up.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/password/set/", allauth.password_set, name="account_set_password"),
    path("accounts/link/<str:secret>", accounts.sign_in_by_link, name="sign_in_link"),
    path("accounts/first/<str:secret>", accounts.first_user, name="first_user"),
    path("admin/", site.urls),
    path("api/v1/", api.urls),
    path("healthz", health.healthz),
    *([path("demo/", include("sayso.demo.urls"))] if settings.SAYSO_DEMO else []),
]
