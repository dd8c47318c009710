"""A user, and what an administrator does to accounts."""

from django.contrib.auth.models import User
from django.test import Client

from macroportal.projects import services

PASSWORD = "a long and unusual password"
NEW_PASSWORD = "another long and unusual password"


def edit(office, user, **fields):
    return office.post(f"/admin/auth/user/{user.pk}/change/", {"username": user.username, **fields})


class Olga:
    """A user who is signed in and has a token."""

    def __init__(self):
        self.user = User.objects.create_user("olga", "olga@example.com", PASSWORD)
        self.secret = services.create_token(self.user, "job")[1]
        self.browser = Client()
        self.browser.post("/sign-in/", {"username": "olga", "password": PASSWORD})

    def access(self):
        """Whether her session and her token work."""
        token = {"Authorization": f"Bearer {self.secret}"}
        answers = self.browser.get("/"), Client().get("/api/v1/projects/", headers=token)
        return [answer.status_code == 200 for answer in answers]

    def sign_in(self, password, **more):
        data = {"username": "olga", "password": password}
        return Client().post("/sign-in/", data, **more).status_code

    def lock_out(self, **more):
        for _ in range(5):
            self.sign_in("wrong", **more)
        assert self.sign_in(PASSWORD, **more) == 429


def set_password(office, user, usable="true"):
    data = {
        "password1": NEW_PASSWORD,
        "password2": NEW_PASSWORD,
        "usable_password": usable,
        "unset-password": "",
    }
    return office.post(f"/admin/auth/user/{user.pk}/password/", data, follow=True)
