//! What differs between hosts: their names, their sessions, their project, and how long they wait for a call.

use std::path::PathBuf;
use std::time::Duration;

use crew_api::Origin;
use crew_core::text;
use rmcp::RoleServer;
use rmcp::service::RequestContext;

pub(super) const CLAUDE_CODE: &str = "claude-code";

/// For a host that is not known. Several give up after a minute.
const CAUTIOUS_WAIT: u64 = 50;
const LONGEST_WAIT: u64 = 3600;

pub(super) struct Host {
    source: String,
    session: Option<String>,
    thread: Option<String>,
    project: Option<PathBuf>,
    pub(super) max_wait: u64,
}

impl Host {
    pub(super) async fn of(request: &RequestContext<RoleServer>) -> Self {
        let name = request.client_info().map_or_default(|client| client.name.to_lowercase());
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let meta = |name: &str| request.meta.get(name).and_then(|value| value.as_str()).map(str::to_owned);
        let host = |source: &str, session, max_wait| Self {
            source: source.to_owned(),
            session,
            thread: None,
            project: None,
            max_wait,
        };
        if name.starts_with(CLAUDE_CODE) {
            let limit = variable("MCP_TOOL_TIMEOUT").and_then(|millis| millis.parse::<u64>().ok());
            let max_wait = limit.map_or(LONGEST_WAIT, |millis| (millis / 1200).min(LONGEST_WAIT));
            Self {
                project: variable("CLAUDE_PROJECT_DIR").map(PathBuf::from),
                ..host(CLAUDE_CODE, variable("CLAUDE_CODE_SESSION_ID"), max_wait)
            }
        } else if name.starts_with("codex") {
            // Each subagent has a server and a thread of its own, within the one session.
            Self { thread: meta("threadId"), ..host("codex", meta("sessionId"), 280) }
        } else if name.starts_with("grok") {
            host("grok", variable("GROK_SESSION_ID"), LONGEST_WAIT)
        } else {
            let source = if name.is_empty() { "unknown".to_owned() } else { text::one_line(&name, 40) };
            Self { project: first_root(request).await, ..host(&source, None, CAUTIOUS_WAIT) }
        }
    }

    /// `own_session` stands in for a host that names none.
    pub(super) fn origin(self, mut process: Origin, own_session: &str) -> Origin {
        process.vendor_sessions.extend(self.thread);
        Origin {
            by_person: false,
            session: Some(format!("{}:{}", self.source, self.session.as_deref().unwrap_or(own_session))),
            source: self.source,
            folder: self.project.unwrap_or(process.folder),
            ..process
        }
    }
}

/// Editors start their servers anywhere, and name the project as a root.
#[expect(deprecated, reason = "hosts on the revisions that have roots still rely on them")]
async fn first_root(request: &RequestContext<RoleServer>) -> Option<PathBuf> {
    request.client_capabilities()?.roots.filter(|_| !super::approval::is_stateless(request))?;
    let roots = tokio::time::timeout(Duration::from_secs(2), request.peer.list_roots()).await.ok()?.ok()?.roots;
    roots.iter().find_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok())
}
