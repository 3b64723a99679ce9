"""What is asked of a sample database, when it is recorded and in every later version."""

from domain.reputation.samples import FIRST_SAMPLE_AGENT

KEY = "the-admin-key-of-the-sample-data"
STALE = {"category": "sync_delay", "tool_name": "get_quote", "release": "1.0.0"}

EVERYTHING = f"""{{
    feedbackList(sort: CREATED_AT_ASC) {{ nodes {{
        id sessionId clientType category severity description ticker portfolioName toolName observedValue expectedValue
        release context repairs status resolutionNotes observedAt createdAt updatedAt
        history {{ at by status resolutionNotes }} issue {{ id }}
    }} }}
    feedbackSummary {{ total unresolvedHigh oldestUnresolved byStatus {{ status count }} }}
    issues {{ nodes {{
        id title status count sessionCount firstSeen lastSeen regressed resolvedInRelease publicNote
        assignee links activity {{ at by kind text }}
    }} }}
    repository {{ url kind }}
    messages {{ nodes {{ id message name topic email createdAt }} }}
    ledger {{ nodes {{ kind amount balance reference createdAt }} }}
    billing {{ balance }}
    getMyFeedbacks(agentId: {FIRST_SAMPLE_AGENT}) {{ total feedbacks {{ clientAddress feedbackIndex value }} }}
    getValidationHistory(agentId: {FIRST_SAMPLE_AGENT}) {{ total }}
}}"""
