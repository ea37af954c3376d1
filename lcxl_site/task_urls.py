"""Routes of the pages about tasks and runs."""

urlpatterns = []
