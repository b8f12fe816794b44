//! A project directory, and small helpers for the tests of the prompt.

use std::path::PathBuf;

use serde_json::{Value, json};
use soulkeep_testkit::{ServerBuilder, temp_dir};
use tempfile::TempDir;

use crate::world::{Session, World, text};

/// An allowed root that holds the project `shop`.
pub struct Workshop(TempDir);

impl Workshop {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let shop = Self(temp_dir());
        std::fs::create_dir(shop.dir()).unwrap();
        files.iter().for_each(|(path, content)| shop.write(path, content));
        shop
    }

    pub fn dir(&self) -> PathBuf {
        self.0.path().join("shop")
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.dir().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn allow(&self, server: ServerBuilder) -> ServerBuilder {
        server.env("SOULKEEP_PROJECT_ROOTS", self.0.path().to_str().unwrap())
    }

    /// `fields` are added to the registration, or replace its own.
    pub async fn register(&self, world: &World, fields: Value) {
        let mut body = json!({"name": "shop", "path": self.dir()});
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        world.api.post("/v1/projects", body).await.expect(201);
    }

    pub async fn world(&self) -> World {
        let world = World::with(|server| self.allow(server)).await;
        self.register(&world, json!({})).await;
        world
    }
}

impl Session {
    /// What the model would be told by `read_file`.
    pub async fn reads(&self, path: &str) -> String {
        text(&self.tool("read_file", json!({"path": path})).await["result"])
    }

    pub async fn lists(&self, folder: &str) -> String {
        text(&self.tool("list_files", json!({"path": folder})).await["result"])
    }

    pub async fn reply(&self, message: &str) -> String {
        text(&self.say(message).await["reply"])
    }

    /// Speaks in a group, and returns the reply.
    pub async fn reply_to(&self, person: &str, message: &str) -> String {
        text(
            &self.post("/turns", json!({"person": person, "text": message})).await.expect(200)["reply"],
        )
    }
}

/// `more` is further front matter, each line with its end.
pub fn skill(name: &str, description: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n{more}---\nThe steps of {name}.\n")
}

pub fn warning_codes(snapshot: &Value) -> Vec<String> {
    snapshot["warnings"].as_array().unwrap().iter().map(|warning| text(&warning["code"])).collect()
}

#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
