//! How a command ended, and what a test may demand of that.

use serde_json::Value;

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn output(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.err);
        &self.out
    }

    /// The same, and it must have had no message.
    #[track_caller]
    pub fn quiet(self) -> String {
        assert_eq!((self.status, &*self.err), (Some(0), ""));
        self.out
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.output()).unwrap()
    }

    #[track_caller]
    pub fn quiet_json(self) -> Value {
        serde_json::from_str(&self.quiet()).unwrap()
    }

    /// It must have ended with that status, without output, and with all these words in its message.
    #[track_caller]
    pub fn assert_refused(&self, status: i32, words: &[&str]) {
        assert_eq!((self.status, &*self.out), (Some(status), ""), "wanted {words:?}: {}", self.err);
        assert_holds(&self.err, words);
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in\n{text}");
    }
}

/// The report may have other fields too.
#[track_caller]
pub fn assert_fields(report: &Value, wanted: &Value) {
    for (field, value) in wanted.as_object().unwrap() {
        assert_eq!(&report[field], value, "{field}");
    }
}
