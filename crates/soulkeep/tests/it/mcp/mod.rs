//! MCP in both directions.

mod attached;
mod identity;
mod memory;
mod tool_server;

pub use tool_server::ToolServer;
