//! Skills as people publish them.
