from django.urls import path

from sayso.demo import views

urlpatterns = [
    path("shop", views.shop, name="shop"),
    path("scripted/v1/chat/completions", views.chat_completions),
]
