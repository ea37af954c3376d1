from django.urls import include, path

urlpatterns = [
    path("", include("lcxl_site.api_urls")),
    path("", include("lcxl_site.connection_urls")),
    path("", include("lcxl_site.install_urls")),
    path("", include("lcxl_site.page_urls")),
    path("", include("lcxl_site.task_urls")),
]

handler400 = "apps.portal.failures.bad_request"
handler404 = "apps.portal.failures.not_found"
handler500 = "apps.portal.failures.server_error"
