//! `chronicle mcp`

mod budget;
mod tools;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::tools::Server;
use super::exit::{CommandResult, Exit};
use super::invocation::Invocation;
use crate::error::Error;

/// Serve the history to an agent, over MCP on standard input and output
///
/// The tools are search, recent, session, context and stats. They only read, mask secrets, and leave
/// out excluded projects. Register it with `claude mcp add --scope user chronicle -- chronicle mcp`.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run_command(self, invocation: Invocation) -> CommandResult {
        invocation.load_config()?;
        let server = Server(Invocation { quiet: true, ..invocation }.into());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        runtime.map_err(Error::from)?.block_on(serve_stdio(server))?;
        Ok(Exit::Done)
    }
}

async fn serve_stdio(server: Server) -> Result<(), Error> {
    match server.serve(rmcp::transport::stdio()).await {
        Ok(service) => service.waiting().await.map(drop).map_err(Error::failed),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(Error::failed(cause).hint("start `chronicle mcp` from an MCP client")),
    }
}
