"""Two administrators with the same connection's form open."""

from django.contrib.auth.models import User

from macroportal.connections.models import Connection
from tests.open_form import OpenForm
from tests.outside.fixtures import register
from tests.workflows.forms import signed_in


def test_a_password_is_neither_quoted_nor_kept_for_the_host_that_someone_else_chose(db):
    office = signed_in(User.objects.create_superuser("root"))
    page = f"/admin/connections/connection/{register('mysql://u:a@first.invalid/d').pk}/change/"
    new_url, new_password = OpenForm(office, page), OpenForm(office, page)
    assert OpenForm(office, page).save(url="mysql://u:b@second.invalid/d") == {}

    clash = new_url.save(url="mysql://u:HIDDEN@third.invalid/d")
    assert ("mysql://u@third.invalid/d" in str(clash), "HIDDEN" in str(clash)) == (True, False)
    assert list(new_password.save(password="HIDDEN")) == ["password"]
    address = Connection.objects.get().database.address
    assert (address.host, address.password) == ("second.invalid", "b")
