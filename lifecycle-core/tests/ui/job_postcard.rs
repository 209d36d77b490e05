use lifecycle_core::Lifecycle;
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = Option<serde_json::Value>)]
struct Fields {
    #[serde(flatten)]
    rest: std::collections::BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    limit: Option<u32>,
    #[serde(skip_serializing)]
    password: String,
    #[serde(skip_deserializing)]
    total: u32,
    arguments: Vec<(String, serde_json::Value)>,
    // These are not stored, so they are fine.
    #[serde(skip)]
    cache: serde_json::Value,
    #[serde(skip_serializing, skip_deserializing)]
    scratch: String,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
#[serde(untagged)]
enum Untagged {
    Table(String),
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
#[serde(tag = "type")]
enum InternallyTagged {
    Table { name: String },
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export")]
enum PartlyUntagged {
    Everything,
    #[serde(untagged)]
    Table(String),
}

// The derive goes by the name, so this test needs no JSON crate.
mod serde_json {
    pub type Value = String;
}

fn main() {}
