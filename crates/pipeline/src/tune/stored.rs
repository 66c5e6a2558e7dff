//! The entries that one compilation may use, and what it has to say of those that it did not.

use frontend::{Frontend, Site};
use itertools::Itertools;
use opt::transform::Step;

use super::file::{Choice, Entry, Fault, TuningFile};
use super::key::fingerprint;

/// What is being compiled.
#[derive(Default)]
pub struct Scope {
    /// As entries name it. Text from no file may use the entries of any.
    pub file: Option<String>,
    /// The only one that is worked on.
    pub function: Option<String>,
    /// Those that the build can have versions for, the preferred one first.
    pub targets: Vec<String>,
}

#[derive(Default)]
pub struct Stored {
    /// The tuning file, as messages name it.
    name: String,
    scope: Scope,
    /// The first of the scope's that has entries.
    pub(crate) target: Option<String>,
    entries: Vec<(Entry, Fate)>,
}

#[derive(PartialEq, Eq)]
enum Fate {
    /// No nest has matched it yet.
    Waiting,
    Used,
    Rejected(String),
}

impl Stored {
    pub fn new(file: TuningFile, name: String, scope: Scope) -> Self {
        // An entry that does not say where it belongs is everyone's to report.
        let fits = |wanted: &Option<String>, own: &str| {
            own.is_empty() || wanted.as_ref().is_none_or(|wanted| wanted == own)
        };
        let mut entries = file.entries;
        entries
            .retain(|entry| fits(&scope.file, &entry.key.file) && fits(&scope.function, &entry.key.function));
        // One file can serve several machines.
        let target =
            scope.targets.iter().find(|&own| entries.iter().any(|entry| entry.key.target == *own)).cloned();
        if let Some(target) = &target {
            entries.retain(|entry| entry.key.target == *target || entry.key.target.is_empty());
        }
        let entries = entries.into_iter().map(|entry| (entry, Fate::Waiting)).collect();
        Self { name, scope, target, entries }
    }

    /// If there are steps for these loops, gives what `follow` makes of them, and the entry's `FILE:LINE`.
    pub fn offer<T>(
        &mut self,
        frontend: &dyn Frontend,
        sites: &[Site],
        follow: impl FnOnce(&[Step]) -> Result<T, String>,
    ) -> Option<(T, String)> {
        let is_near = |(Entry { key, choice, .. }, _): &&mut (Entry, Fate)| {
            key.function == sites[0].function && Some(&key.target) == self.target.as_ref() && choice.is_ok()
        };
        let mut near = self.entries.iter_mut().filter(is_near).peekable();
        let nest = near.peek().and_then(|_| fingerprint(frontend, sites))?;
        let mut matching = near.filter(|(entry, _)| entry.key.nest == nest);
        let (entry, fate) = matching.next()?;
        for (_, later) in matching {
            *later = Fate::Rejected(format!("the one at line {} is for the same nest", entry.line));
        }
        // The steps need fit only one of the nests that share an entry, such as those of one array statement.
        let was_used = std::mem::replace(fate, Fate::Used) == Fate::Used;
        let Ok(Choice::Steps(steps)) = &entry.choice else { return None };
        let followed = follow(steps).map_err(|why| (!was_used).then(|| *fate = Fate::Rejected(why))).ok()?;
        Some((followed, format!("{}:{}", self.name, entry.line)))
    }

    /// Once every nest has had its offer.
    pub fn notes(&self) -> Vec<String> {
        let note = |(Entry { line, key, choice, .. }, fate): &(Entry, Fate)| {
            let (line, why) = match (choice, fate) {
                (Err(Fault { line, cause }), _) => (line, cause.clone()),
                (_, Fate::Used) => return None,
                (_, Fate::Rejected(why)) => (line, why.clone()),
                // It may well belong to another.
                (_, Fate::Waiting) if self.scope.file.is_none() => return None,
                (_, Fate::Waiting) if Some(&key.target) != self.target.as_ref() => (
                    line,
                    format!(
                        "it is stale: it was tuned for `{}`, not `{}`",
                        key.target,
                        self.scope.targets.join("` or `")
                    ),
                ),
                (_, Fate::Waiting) => (
                    line,
                    format!("it is stale: the nest in `{}` has changed since it was tuned", key.function),
                ),
            };
            Some(format!("{}:{line}: entry ignored: {why}", self.name))
        };
        // A file from another machine may have hundreds of entries.
        let cause = |(Entry { key, choice, line, .. }, _): &&(Entry, Fate)| {
            let is_foreign = choice.is_ok() && Some(&key.target) != self.target.as_ref();
            if is_foreign { Err(key.target.clone()) } else { Ok(*line) }
        };
        self.entries.iter().unique_by(cause).filter_map(note).collect()
    }
}
