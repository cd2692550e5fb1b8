//! Keeping what became of the plugin's seams, for `crew doctor`.

use crew_api::dsh::PluginReport;
use crew_api::{Error, Home};
use jiff::Timestamp;
use serde_json::Value;

pub(super) fn record(home: &Home, report: PluginReport) -> Result<Value, Error> {
    PluginReport { pid: std::process::id(), at: Timestamp::now(), ..report }.save(home)?;
    Ok(Value::Null)
}
