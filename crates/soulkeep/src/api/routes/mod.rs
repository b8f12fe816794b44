//! The routes, one file for each kind of resource.

mod bots;
mod doctor;
mod files;
mod health;
mod history;
mod keys;
mod limits;
mod people;
mod projects;
mod proposals;
mod sessions;
mod turns;

use soulkeep_engine::Engine;
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Engine>;

pub fn open() -> Routes {
    health::routes()
}

/// The routes that need a key.
pub fn guarded() -> Routes {
    [
        bots::routes,
        limits::routes,
        files::routes,
        history::routes,
        proposals::routes,
        sessions::routes,
        turns::routes,
        doctor::routes,
        people::routes,
        projects::routes,
        keys::routes,
    ]
    .into_iter()
    .fold(Routes::new(), |all, routes| all.merge(routes()))
}
