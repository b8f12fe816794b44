//! What was said in private stays private, whatever happens meanwhile.
