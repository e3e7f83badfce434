//! Each format, as people save it.
