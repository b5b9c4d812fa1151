"""The page at /docs. People paste their token into it, so the browser checks the script that it fetches."""

_SWAGGER_UI = "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5.36.0"

PAGE = f"""\
<!doctype html>
<title>Roost's API</title>
<link rel="stylesheet" href="{_SWAGGER_UI}/swagger-ui.css" crossorigin
      integrity="sha384-z/AtSaOHGn5MJ5auAHXUypohywlIWLBZo1jeGmhdpVIbCnFhxAH92cwdV41oyINc">
<div id="api">This page needs the internet. <a href="openapi.json">openapi.json</a> says the same.</div>
<script src="{_SWAGGER_UI}/swagger-ui-bundle.js" crossorigin
        integrity="sha384-fUpRgC19yPykTqzdrUbdAg8NTiu16NEKf9U12J+IJWCg8/1mEI8f2+PEIz60Wyd+"></script>
<script>SwaggerUIBundle({{url: "openapi.json", dom_id: "#api", deepLinking: true}})</script>
"""
