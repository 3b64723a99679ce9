"""A person with a browser, over plain HTTP."""

from uuid import uuid4

import httpx2

PASSWORD = "correct horse battery"
INVITE = "mutation ($email: String!, $role: Role!) { inviteMember(email: $email, role: $role) { url } }"


def new_email(name="ada", domain="example.org"):
    """Accounts span projects, so tests that share a server need addresses of their own."""
    return f"{name}.{uuid4().hex[:8]}@{domain}"


def invite(project, email, role="ADMIN"):
    return project.graphql(INVITE, email=email, role=role)["inviteMember"]["url"]


def members(project):
    return {each["email"]: each["role"] for each in project.graphql("{ members { email role } }")["members"]}


def audit(project):
    """Oldest first."""
    nodes = project.graphql("{ auditLog(first: 100) { nodes { by action target } } }")["auditLog"]["nodes"]
    return [tuple(node.values()) for node in reversed(nodes)]


class Person:
    def __init__(self, server, email=None):
        self.email = email or new_email()
        self.http = httpx2.Client(base_url=server.url, timeout=60, verify=False)

    def accept(self, url, password=PASSWORD):
        return self.http.post(url, data={"password": password})

    def join(self, project, role="ADMIN"):
        response = self.accept(invite(project, self.email, role))
        assert response.status_code == 303, response.text
        return self

    def sign_in(self, password=PASSWORD):
        return self.http.post("/login", data={"email": self.email, "password": password})

    def ask(self, query, project=None, **variables):
        parameters = {"project": project.name} if project else {}
        return self.http.post("/graphql", params=parameters, json={"query": query, "variables": variables}).json()

    def graphql(self, query, **variables):
        body = self.ask(query, **variables)
        assert "errors" not in body, body["errors"]
        return body["data"]

    def scopes(self, project=None):
        viewer = (self.ask("{ viewer { scopes } }", project).get("data") or {}).get("viewer")
        return viewer and viewer["scopes"]
