//! The calls that gfortran makes for Fortran's intrinsic functions.

use ir::{MathFunction, Type};

use crate::gimple::{Code, Statement};

/// The name of a function that gcc knows, as the C library has it.
pub fn builtin(statement: &Statement) -> Option<&str> {
    let Code::Call { callee, is_builtin: true, .. } = &statement.code else { return None };
    Some(callee.strip_prefix("__builtin_").unwrap_or(callee))
}

/// gcc's `iround` is `lround`, with its result cut down to an `int`.
pub fn math_function(statement: &Statement, argument: Type) -> Option<MathFunction> {
    let name = builtin(statement)?;
    MathFunction::find(
        &name.strip_prefix("iround").map_or(name.into(), |end| format!("lround{end}")),
        argument,
    )
}

pub fn is_pure(statement: &Statement) -> bool {
    [Type::DOUBLE, Type::FLOAT].into_iter().any(|argument| math_function(statement, argument).is_some())
}

/// Whether it reports a failed check and stops the program.
pub fn is_runtime_error(statement: &Statement) -> bool {
    matches!(&statement.code, Code::Call { callee, .. } if callee.starts_with("_gfortran_") && callee.contains("_error"))
}

/// What the user wrote for a call.
pub fn as_written(callee: &str) -> String {
    let known = [
        ("_gfortran_st_write", "write"),
        ("_gfortran_st_read", "read"),
        ("_gfortran_stop", "stop"),
        ("_gfortran_error_stop", "error stop"),
        ("_gfortran_runtime_error", "a run-time check"),
        ("_gfortran_os_error", "allocate"),
        ("_gfortran_random", "random_number"),
        ("_gfortran_arandom", "random_number"),
        ("_gfortran_pow", "**"),
        ("__builtin_powi", "**"),
        ("__builtin_malloc", "allocate"),
        ("__builtin_realloc", "allocate"),
        ("__builtin_free", "deallocate"),
    ];
    let word = known.iter().find(|(start, _)| callee.starts_with(start)).map(|(_, word)| *word);
    let bare = callee.strip_prefix("_gfortran_").or(callee.strip_prefix("__builtin_"));
    word.or(bare).unwrap_or(callee).into()
}
