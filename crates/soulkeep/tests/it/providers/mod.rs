//! What real providers and real models do to a session.
