// Starts Swagger UI on the API's schema.

const domNode = document.getElementById("reference");

// Swagger UI draws each path as a link inside a button, which a screen reader cannot announce.
const pathsAsText = ({ React }) => ({
  components: { DeepLink: ({ text }) => React.createElement("span", null, text) },
});

SwaggerUIBundle({ domNode, url: domNode.dataset.schema, deepLinking: true, validatorUrl: null, plugins: [pathsAsText] });

// It also leaves the choices of a parameter without a name.
new MutationObserver(() => {
  for (const select of domNode.querySelectorAll("[data-param-name] select:not([aria-label])")) {
    select.setAttribute("aria-label", select.closest("[data-param-name]").dataset.paramName);
  }
}).observe(domNode, { childList: true, subtree: true });
