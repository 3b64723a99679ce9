"""Pure rules that decide which reports describe one problem. The database only supplies candidates.

- An *observation* is the fields of a report that grouping reads.
- A *template* is a text with its variables masked: "Quote for * is * stale".
- *Evidence* is the template of what the observed value shows: its errors, or the names of its wrong fields.
  A crash's evidence is its exception's type and the server's own frames.
- A *fingerprint* hashes a report's tool, template, evidence and problem fields. It is computed for every report.
- A *pattern* is the reports of one issue that share a fingerprint. An issue has one pattern or several.
- *Features* are what two patterns are compared by. They are computed only for a fingerprint that is new.
- A split can divide a pattern in two that share a fingerprint. The new one has *split values*, such as a host that
  only its reports name, and a later report goes to it if it has one of them.
"""

# Raise this with any change to fingerprints or features. Stored patterns are then extracted again from their reports.
RULES_VERSION = 3
