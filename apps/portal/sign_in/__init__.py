"""The pages and routes for signing in: second factors, single sign-on and a forgotten password."""
