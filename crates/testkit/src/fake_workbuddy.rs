//! WorkBuddy's database and scheduler, which cannot be installed here. The schema follows what several integrations
//! report of it. The test takes each of the scheduler's steps by itself, so nothing depends on timing.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use crate::{World, wait_for};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE automations (
        id TEXT PRIMARY KEY NOT NULL, name TEXT NOT NULL, prompt TEXT NOT NULL, status TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,
        schedule_type TEXT NOT NULL DEFAULT 'recurring', cwds TEXT NOT NULL DEFAULT '[]',
        rrule TEXT NOT NULL DEFAULT '', skills_json TEXT NOT NULL DEFAULT '[]',
        connector_ids_json TEXT NOT NULL DEFAULT '[]', model_is_thinking INTEGER NOT NULL DEFAULT 0,
        push_to_wechat INTEGER NOT NULL DEFAULT 0, push_to_wecom_bot INTEGER NOT NULL DEFAULT 0,
        owner_status TEXT NOT NULL DEFAULT 'legacy_unassigned',
        next_run_at INTEGER, last_run_at INTEGER, deleted_at INTEGER, scheduled_at TEXT, valid_from TEXT,
        valid_until TEXT, model_id TEXT, permission_mode TEXT, owner_user_id TEXT, owner_source TEXT,
        expert_id TEXT, expert_marketplace TEXT, wecom_bot_source TEXT);
    CREATE TABLE automation_runs (
        thread_id TEXT PRIMARY KEY, automation_id TEXT NOT NULL, status TEXT NOT NULL, read_at INTEGER,
        thread_title TEXT, source_cwd TEXT, runs_json TEXT, result_success INTEGER, metadata_json TEXT,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, failure_code TEXT, reason_code TEXT);
    CREATE TABLE automation_runtime_state (
        automation_id TEXT PRIMARY KEY, last_run_at INTEGER, last_error TEXT, running INTEGER NOT NULL DEFAULT 0,
        running_started_at INTEGER, running_conversation_id TEXT, metadata_json TEXT);
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, cwd TEXT, title TEXT, user_id TEXT, model TEXT, permission_mode TEXT, status TEXT,
        is_background_automation INTEGER);

    INSERT INTO sessions (id, user_id, model) VALUES ('a', 'user-1', 'glm-5.3'), ('b', 'user-1', 'custom-local:mock');
    INSERT INTO automations (id, name, prompt, status, created_at, updated_at, model_id, owner_user_id)
        VALUES ('crew-news', 'crew news', 'Read the news', 'PAUSED', 1, 1, 'auto', 'user-1');
    INSERT INTO automation_runs (thread_id, automation_id, status, result_success, created_at, updated_at)
        VALUES ('crew-news:1', 'crew-news', 'ACCEPTED', 1, 1, 1);
    INSERT INTO automation_runtime_state (automation_id) VALUES ('crew-news');";

/// The user has one automation of their own, with a row in each table. Its name is like those that crew gives.
const USERS_ROWS: [&str; 3] = ["crew-news"; 3];

pub struct FakeWorkBuddy {
    /// The data folder.
    pub root: PathBuf,
    database: Connection,
}

/// An automation that the scheduler would run.
#[derive(Debug)]
pub struct Due {
    pub id: String,
    pub prompt: String,
    pub cwd: String,
    pub model: String,
    pub thinks: bool,
}

impl FakeWorkBuddy {
    /// Makes the data folder, and names it in `WORKBUDDY_CONFIG_DIR`.
    pub fn install(world: &World) -> Self {
        let root = world.root.join("workbuddy");
        fs_err::create_dir_all(&root).expect("create the data folder");
        world.set_env("WORKBUDDY_CONFIG_DIR", &root);
        let database = Connection::open(root.join("workbuddy.db")).expect("create the database");
        database.busy_timeout(Duration::from_mins(1)).expect("set a busy timeout");
        let app = Self { root, database };
        app.execute(SCHEMA);
        app
    }

    #[track_caller]
    pub fn execute(&self, statements: &str) {
        self.database.execute_batch(statements).expect("change the database");
    }

    /// Waits for a row in the form that is known to run, due by the scheduler's next look.
    #[track_caller]
    pub fn due(&self) -> Due {
        let query = "
            SELECT id, prompt, cwds ->> 0, model_id, model_is_thinking FROM automations
            WHERE status = 'ACTIVE' AND schedule_type = 'once' AND rrule = '' AND deleted_at IS NULL
                AND next_run_at / 1000 BETWEEN unixepoch() - 600 AND unixepoch() + 30
                AND unixepoch(scheduled_at) <= unixepoch() AND unixepoch(valid_until) > unixepoch()
                AND json_array_length(cwds) = 1 AND model_id = lower(model_id) AND permission_mode = 'fullAccess'
                AND owner_user_id = 'user-1' AND owner_status = 'confirmed' AND owner_source = 'created'";
        let read = |row: &rusqlite::Row| {
            Ok(Due { id: row.get(0)?, prompt: row.get(1)?, cwd: row.get(2)?, model: row.get(3)?, thinks: row.get(4)? })
        };
        wait_for("an automation that is due", || self.database.query_row(query, [], read).optional().expect("look"))
    }

    /// Waits for an automation and starts it, in a conversation named after it.
    #[track_caller]
    pub fn start(&self) -> Due {
        let due = self.due();
        let statements = [
            "INSERT INTO sessions (id, user_id, model) SELECT 'talk-' || id, 'user-1', model_id || '-0901'
             FROM automations WHERE id = ?1",
            "INSERT INTO automation_runtime_state (automation_id, running, running_conversation_id)
             VALUES (?1, 1, 'talk-' || ?1)",
            "INSERT INTO automation_runs (thread_id, automation_id, status, created_at, updated_at)
             VALUES (?1 || ':1', ?1, 'IN_PROGRESS', 2, 2)",
            "UPDATE automations SET next_run_at = NULL WHERE id = ?1",
        ];
        let transaction = self.database.unchecked_transaction().expect("begin");
        for statement in statements {
            transaction.execute(statement, [&due.id]).expect("start the run");
        }
        transaction.commit().expect("commit");
        due
    }

    /// Ends a run with its answer or its error. The rows are written even if they were deleted meanwhile.
    pub fn finish(&self, run: &Due, result: Result<&str, &str>) {
        let outputs = json!([{ "output": result.unwrap_or_default() }]).to_string();
        let metadata = json!({ "conversationId": format!("talk-{}", run.id) }).to_string();
        let ended = "REPLACE INTO automation_runs (thread_id, automation_id, status, result_success, runs_json,
                         metadata_json, thread_title, failure_code, created_at, updated_at)
                     VALUES (?1 || ':1', ?1, 'PENDING_REVIEW', ?2, ?3, ?4, 'A digest', iif(?2, NULL, 'failed'), 2, 3)";
        let state = "REPLACE INTO automation_runtime_state (automation_id, running, last_error) VALUES (?, 0, ?)";
        let transaction = self.database.unchecked_transaction().expect("begin");
        transaction.execute(ended, params![run.id, result.is_ok(), outputs, metadata]).expect("end the run");
        transaction.execute(state, params![run.id, result.err()]).expect("record the state");
        transaction.commit().expect("commit");
    }

    /// Whether the three tables hold the user's rows and no others.
    pub fn is_as_it_was(&self) -> bool {
        let query = "SELECT id FROM automations UNION ALL SELECT automation_id FROM automation_runs
                     UNION ALL SELECT automation_id FROM automation_runtime_state";
        let mut query = self.database.prepare(query).expect("prepare");
        let ids = query.query_map([], |row| row.get(0)).and_then(Iterator::collect::<Result<Vec<String>, _>>);
        ids.expect("list the rows") == USERS_ROWS
    }
}
