//! WorkBuddy's private database. Every statement here that writes names one of crew's own automations by its id.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crew_core::{ErrorKind, Failure};
use jiff::{SignedDuration, Timestamp};
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, named_params};
use serde_json::{Value, json};

use crate::codebuddy::CustomModel;

/// An automation that crew could not remove expires after this time, and no run is waited for any longer.
pub(super) const LIFETIME: Duration = Duration::from_hours(2);

const BUSY_LIMIT: Duration = Duration::from_secs(3);

/// The columns that crew writes or reads.
const SCHEMA: [(&str, &str); 3] = [
    (
        "automations",
        "id name prompt status created_at updated_at schedule_type rrule cwds next_run_at scheduled_at valid_until \
         model_id model_is_thinking permission_mode owner_user_id owner_status owner_source deleted_at",
    ),
    (
        "automation_runs",
        "automation_id status result_success runs_json metadata_json thread_title failure_code reason_code created_at",
    ),
    ("automation_runtime_state", "automation_id running last_error running_conversation_id"),
];

#[derive(Clone)]
pub(super) struct Database(pub(super) PathBuf);

#[derive(Clone)]
pub(super) struct Automation {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) prompt: String,
    pub(super) cwd: PathBuf,
    pub(super) model: Option<String>,
    pub(super) thinks: bool,
}

pub(super) enum Progress {
    /// `is_queued` while the app is running other automations.
    Waiting {
        is_queued: bool,
    },
    Running {
        session: Option<String>,
    },
    /// The answer, or what WorkBuddy says went wrong.
    Ended {
        session: Option<String>,
        model: Option<String>,
        result: Result<String, String>,
    },
    /// Someone deleted it in the app.
    Withdrawn,
}

impl Database {
    /// The database, if it still has the shape that crew knows.
    pub(super) async fn checked(file: PathBuf) -> Result<Self, Failure> {
        if !file.is_file() {
            let cause = format!("WorkBuddy's database, {}, does not exist", file.display());
            return Err(Failure::new(ErrorKind::Other, cause).remedy("Open the WorkBuddy app and log in."));
        }
        let database = Self(file);
        let changes = database.with(|connection| schema_changes(connection)).await?;
        if changes.is_empty() {
            return Ok(database);
        }
        let cause = format!("The schema of WorkBuddy's database has changed: {}", changes.join("; "));
        Err(Failure::new(ErrorKind::Other, cause).remedy("Crew writes nothing to it until an update knows this one."))
    }

    /// The built-in models that the app has used so far.
    pub(super) async fn models(&self) -> Result<Vec<String>, Failure> {
        self.with(|connection| {
            let list = |query| -> rusqlite::Result<Vec<String>> {
                connection.prepare(query)?.query_map([], |row| row.get(0))?.collect()
            };
            let mut models = list("SELECT DISTINCT model_id FROM automations WHERE model_id <> ''")?;
            models.extend(list("SELECT DISTINCT model FROM sessions WHERE model <> ''").unwrap_or_default());
            models.retain(|model| !model.starts_with(CustomModel::PREFIX));
            models.sort();
            Ok(models)
        })
        .await
    }

    pub(super) async fn insert(&self, automation: Automation) -> Result<(), Failure> {
        let inserted = self.with(move |connection| insert(connection, &automation)).await?;
        inserted.then_some(()).ok_or_else(|| {
            Failure::new(ErrorKind::Auth, "WorkBuddy's database names no user to own an automation")
                .remedy("Log in to the WorkBuddy app and send it one message.")
        })
    }

    /// `None` while the app keeps the database locked.
    pub(super) async fn progress(&self, id: &str) -> Result<Option<Progress>, Failure> {
        let id = id.to_owned();
        self.with(move |connection| match progress(&*connection.transaction()?, &id) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            progress => progress.map(Some),
        })
        .await
    }

    /// Keeps the scheduler from starting it. Only `next_run_at` triggers a run.
    pub(super) async fn unschedule(&self, id: &str) -> Result<(), Failure> {
        let id = id.to_owned();
        let change = "UPDATE automations SET next_run_at = NULL WHERE id = ?";
        self.with(move |connection| connection.execute(change, [id]).map(drop)).await
    }

    /// Blocks, so that it can be called where nothing can be awaited.
    pub(super) fn remove(&self, id: &str) -> rusqlite::Result<()> {
        let mut connection = open(&self.0)?;
        let transaction = connection.transaction_with_behavior(Immediate)?;
        transaction.execute("DELETE FROM automation_runs WHERE automation_id = ?", [id])?;
        transaction.execute("DELETE FROM automation_runtime_state WHERE automation_id = ?", [id])?;
        transaction.execute("DELETE FROM automations WHERE id = ?", [id])?;
        transaction.commit()
    }

    /// Works on another thread, because the app may hold its lock for a while.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let file = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&mut open(&file)?)).await.map_err(std::io::Error::other)?;
        done.map_err(|error| {
            Failure::new(ErrorKind::Other, format!("cannot use {}: {error}", self.0.display()))
                .remedy("Check that WorkBuddy itself works, and try again.")
        })
    }
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(BUSY_LIMIT)?;
    Ok(connection)
}

fn schema_changes(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut query = connection.prepare(r#"SELECT name, "notnull" AND dflt_value IS NULL FROM pragma_table_info(?)"#)?;
    let mut changes = Vec::new();
    for (table, known) in SCHEMA {
        let known: Vec<_> = known.split_whitespace().collect();
        let columns: Vec<(String, bool)> =
            query.query_map([table], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
        if columns.is_empty() {
            changes.push(format!("it has no table `{table}`"));
            continue;
        }
        let missing = known.iter().filter(|name| columns.iter().all(|(column, _)| column != *name));
        changes.extend(missing.map(|name| format!("`{table}` has no column `{name}`")));
        let required = columns.iter().filter(|(_, is_required)| *is_required && table == "automations");
        let unknown = required.filter(|(name, _)| !known.contains(&name.as_str()));
        changes.extend(unknown.map(|(name, _)| format!("`{table}` requires a new column `{name}`")));
    }
    Ok(changes)
}

/// False when there is no user whose automation it could be.
fn insert(connection: &mut Connection, automation: &Automation) -> rusqlite::Result<bool> {
    let transaction = connection.transaction_with_behavior(Immediate)?;
    let user = |query| transaction.query_row(query, [], |row| row.get::<_, String>(0)).ok();
    let owner = user("SELECT owner_user_id FROM automations WHERE owner_user_id <> '' ORDER BY created_at DESC")
        .or_else(|| user("SELECT user_id FROM sessions WHERE user_id <> '' ORDER BY rowid DESC"));
    let Some(owner) = owner else { return Ok(false) };
    let now = Timestamp::now();
    transaction.execute(
        "INSERT INTO automations (id, name, prompt, status, created_at, updated_at, schedule_type, rrule, cwds,
             next_run_at, scheduled_at, valid_until, model_id, model_is_thinking, permission_mode,
             owner_user_id, owner_status, owner_source)
         VALUES (:id, :name, :prompt, 'ACTIVE', :now, :now, 'once', '', :cwds,
             :due, :scheduled_at, :valid_until, :model, :thinks, 'fullAccess', :owner, 'confirmed', 'created')",
        named_params! {
            ":id": automation.id,
            ":name": automation.name,
            ":prompt": automation.prompt,
            ":now": now.as_millisecond(),
            ":cwds": json!([automation.cwd.to_string_lossy()]).to_string(),
            // The form that is known to run lies a little ahead.
            ":due": (now + SignedDuration::from_secs(5)).as_millisecond(),
            ":scheduled_at": format!("{now:.3}"),
            ":valid_until": format!("{:.3}", now + LIFETIME),
            ":model": automation.model,
            ":thinks": automation.thinks,
            ":owner": owner,
        },
    )?;
    transaction.commit().map(|()| true)
}

fn progress(connection: &Connection, id: &str) -> rusqlite::Result<Progress> {
    let state = "SELECT running, last_error, running_conversation_id FROM automation_runtime_state
                 WHERE automation_id = ?";
    let (is_running, error, session): (Option<bool>, Option<String>, Option<String>) = connection
        .query_row(state, [id], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
        .optional()?
        .unwrap_or_default();
    let (is_running, error) = (is_running == Some(true), error.filter(|error| !error.is_empty()));
    let run = latest_run(connection, id)?;
    let session = run.as_ref().and_then(|run| run.session.clone()).or(session);
    let result = match (&run, error) {
        (Some(run), _) if !run.is_in_progress && run.success == Some(true) => {
            run.output.clone().map(Ok).or_else(|| {
                // The answer may be written a moment after the status.
                (!is_running).then(|| Err("it ended without an answer".to_owned()))
            })
        }
        (Some(run), error) if !run.is_in_progress && (run.success.is_some() || !is_running) => {
            let words: Vec<_> = error.into_iter().chain(run.complaints.iter().cloned()).collect();
            Some(Err(if words.is_empty() { "it gave no reason".to_owned() } else { words.join("; ") }))
        }
        (_, Some(error)) if !is_running => Some(Err(error)),
        _ => None,
    };
    if let Some(result) = result {
        let model = connection.query_row("SELECT model FROM sessions WHERE id = ?", [&session], |row| row.get(0)).ok();
        return Ok(Progress::Ended { session, model, result });
    }
    let exists = |query| connection.prepare(query)?.exists([id]);
    Ok(if is_running || run.is_some() {
        Progress::Running { session }
    } else if exists("SELECT 1 FROM automations WHERE id = ? AND deleted_at IS NULL")? {
        let others = "SELECT 1 FROM automation_runtime_state WHERE running AND automation_id <> ?";
        Progress::Waiting { is_queued: exists(others)? }
    } else {
        Progress::Withdrawn
    })
}

struct Run {
    is_in_progress: bool,
    success: Option<bool>,
    output: Option<String>,
    session: Option<String>,
    /// Everything in the row that may tell why it failed.
    complaints: Vec<String>,
}

fn latest_run(connection: &Connection, id: &str) -> rusqlite::Result<Option<Run>> {
    let query = "SELECT status, result_success, runs_json, metadata_json, CAST(failure_code AS TEXT),
                     CAST(reason_code AS TEXT), thread_title
                 FROM automation_runs WHERE automation_id = ? ORDER BY created_at DESC";
    let read = |row: &rusqlite::Row| {
        let text =
            |column: usize| row.get::<_, Option<String>>(column).map(|text| text.filter(|text| !text.is_empty()));
        let inside = |column, pointer| -> rusqlite::Result<_> {
            let json: Value = text(column)?.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
            Ok(json.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned))
        };
        let output = inside(2, "/0/output")?;
        let complaints = [inside(2, "/0/error")?, text(4)?, text(5)?, output.clone().or(text(6)?)];
        Ok(Run {
            is_in_progress: text(0)?.is_some_and(|status| status == "IN_PROGRESS"),
            success: row.get(1)?,
            output,
            session: inside(3, "/conversationId")?,
            complaints: complaints.into_iter().flatten().collect(),
        })
    };
    connection.query_row(query, [id], read).optional()
}
