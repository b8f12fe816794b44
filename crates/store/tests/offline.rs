//! `.ci/sql` selects this target by name, which makes Cargo compile the store and nothing after it.

#[test]
fn the_build_checks_sql_without_a_database() {
    assert_eq!(option_env!("SQLX_OFFLINE"), Some("true"));
}
