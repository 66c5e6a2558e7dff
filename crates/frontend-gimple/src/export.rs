//! What one run of the plugin has written about one source: a JSON record on each line.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::gimple::Function;
use crate::{aggregates, inline::inline, lower::lower};

#[derive(Deserialize)]
enum Record {
    File {
        name: String,
        complex_method: u8,
    },
    /// Callees come before their callers.
    Function {
        has_loops: bool,
        body: Function,
    },
    VectorCall(VectorCall),
    Patched(u64),
}

/// A call of a vector form of a math function, in the code that gcc has finished.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct VectorCall {
    pub file: String,
    pub line: u32,
    pub callee: String,
}

#[derive(Default)]
pub struct Export {
    /// As the command names it.
    pub file: String,
    /// Those that have loops, lowered to real scalars.
    pub(crate) functions: Vec<Function>,
    /// Sorted, and once for each call.
    pub vector_calls: Vec<VectorCall>,
    /// The digests of the functions that got their patches.
    pub patched: BTreeSet<u64>,
}

impl Export {
    pub fn read(records: &[u8]) -> serde_json::Result<Self> {
        let (mut export, mut method) = (Self::default(), 0);
        let mut callees = BTreeMap::new();
        for record in serde_json::Deserializer::from_str(&String::from_utf8_lossy(records)).into_iter() {
            match record? {
                Record::File { name, complex_method } => (export.file, method) = (name, complex_method),
                Record::Function { has_loops, body: mut function } => {
                    function.renumber();
                    aggregates::expand(&mut function);
                    inline(&mut function, &callees);
                    callees.insert(function.symbol.clone(), function.clone());
                    if has_loops {
                        lower(&mut function, method.into());
                        export.functions.push(function);
                    }
                }
                Record::VectorCall(call) => export.vector_calls.push(call),
                Record::Patched(digest) => _ = export.patched.insert(digest),
            }
        }
        export.vector_calls.sort();
        Ok(export)
    }

    /// The digests stay as they are, so patches still fit.
    pub fn rename_files(&mut self, mut rename: impl FnMut(&str) -> String) {
        self.file = rename(&self.file);
        self.vector_calls.iter_mut().for_each(|call| call.file = rename(&call.file));
        for Function { blocks, strings, .. } in &mut self.functions {
            let statements = blocks.iter().flat_map(|block| &block.statements);
            for file in BTreeSet::from_iter(statements.filter(|own| own.at.line > 0).map(|own| own.at.file)) {
                strings[file] = rename(&strings[file]);
            }
        }
    }

    pub fn has_loops(&self) -> bool {
        !self.functions.is_empty()
    }
}
