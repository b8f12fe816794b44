fn main() {
    // `sqlx::migrate!` does not notice a new file by itself, nor `sqlx::query!` a changed one.
    println!("cargo:rerun-if-changed=migrations");
    println!("cargo:rerun-if-changed=.sqlx");

    // `DATABASE_URL` is the server's setting. Left alone, sqlx's macros would connect to it, even
    // from `.env`. Only `.ci/sql` gives them a database.
    println!("cargo:rerun-if-env-changed=DESCRIBE_SQL_WITH");
    match std::env::var("DESCRIBE_SQL_WITH") {
        Ok(url) => {
            println!("cargo:rustc-env=SQLX_OFFLINE=false");
            println!("cargo:rustc-env=DATABASE_URL={url}");
        }
        Err(_) => println!("cargo:rustc-env=SQLX_OFFLINE=true"),
    }
}
