//! The tools as the model is told of them. Every byte here is sent with every request.

use serde_json::{Map, Value, json};

use crate::transcript::ToolDefinition;

pub fn definitions() -> Vec<ToolDefinition> {
    let text = || json!({"type": "string"});
    let about = |description: &str| json!({"type": "string", "description": description});
    let offset =
        || json!({"type": "integer", "description": "Where to go on, as the last page said"});
    vec![
        tool(
            "memory",
            "Add, replace or remove one entry in a pinned file. When the file is full, merge or remove entries first, or move detail to a topic file.",
            [
                ("action", json!({"type": "string", "enum": ["add", "replace", "remove"]})),
                (
                    "target",
                    json!({"type": "string", "enum": ["memory", "user"], "description": "memory: MEMORY.md, shared. user: this person's private profile, the default if they have one"}),
                ),
                ("content", about("The whole new entry, for add and replace")),
                ("old_text", about("Text found in only the entry to replace or remove")),
            ],
            1,
        ),
        tool(
            "read_file",
            "Read a file. Long files come in pages.",
            [("path", text()), ("offset", offset())],
            1,
        ),
        tool(
            "list_files",
            "List all files, or those below a folder.",
            [("path", text()), ("offset", offset())],
            0,
        ),
        tool(
            "write_file",
            "Create a file, or replace one that you have read in its present state.",
            [("path", about("Such as people/NAME.md")), ("content", text())],
            2,
        ),
        tool(
            "edit_file",
            "Replace one passage of a file.",
            [
                ("path", text()),
                ("old_text", about("Exact, and found only once")),
                ("new_text", text()),
            ],
            3,
        ),
        tool("move_file", "Move or rename a file.", [("from", text()), ("to", text())], 2),
        tool("delete_file", "Delete a file. It stays in history.", [("path", text())], 1),
        tool(
            "search",
            "Find words in your files and in past messages, best first.",
            [
                ("query", text()),
                ("in", json!({"type": "string", "enum": ["files", "messages"]})),
                (
                    "around",
                    about("Instead of query: a found message's id, to read the messages around it"),
                ),
            ],
            0,
        ),
    ]
}

/// The first `required` arguments are required.
fn tool<const N: usize>(
    name: &str,
    description: &str,
    arguments: [(&str, Value); N],
    required: usize,
) -> ToolDefinition {
    let required: Vec<&str> = arguments.iter().take(required).map(|(name, _)| *name).collect();
    let properties: Map<String, Value> =
        arguments.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    ToolDefinition {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}
