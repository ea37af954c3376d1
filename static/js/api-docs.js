import { csrfToken } from "./csrf.js";

const domNode = document.getElementById("reference");
SwaggerUIBundle({
  domNode,
  url: domNode.dataset.schema,
  filter: true, // So long a list is drawn only as it scrolls into view, where the browser's own search misses it.
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = csrfToken();
    return request;
  },
});
