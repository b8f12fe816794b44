//! MCP in both directions.

mod attached;
mod memory;
mod tool_server;

pub use tool_server::ToolServer;
