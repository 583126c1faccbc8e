"""An agent that serves AG-UI over HTTP."""
