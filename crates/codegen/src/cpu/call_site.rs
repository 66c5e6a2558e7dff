//! The call of a nest's entry, as text for the user's C function.

use ir::{BinaryOp, Condition, LoopSyntax, Nest, Type};

use super::convention::Argument;
use super::entry::Call;
use super::support::Support;
use crate::c::Expr;
use crate::inputs::{in_users_terms, layout_check, place};

/// Most searches end soon. The user's own loop runs this far before it makes the call.
const HEAD_START: i64 = 32;

/// The text to put around a nest as it was written. Neither part has a line break.
#[derive(Debug, Clone)]
pub struct Wrapper {
    pub before: String,
    pub after: &'static str,
}

/// The call is made only if the arguments can be `reached`. That of a search goes in the test of the user's loop, which
/// has this `header`.
pub fn wrapper(
    call: &Call,
    reached: &[Condition],
    header: Option<LoopSyntax>,
    nest: &Nest,
    support: &Support,
) -> Wrapper {
    let reached = reached.iter().map(|test| in_users_terms(test, nest));
    let made = Expr::join(
        BinaryOp::And,
        reached.chain([Expr::call(&call.function, call.arguments.iter().map(text))]),
    );
    // Where the host lays a type out otherwise than we did, the loop runs as it was written.
    let as_read =
        Expr::join(BinaryOp::And, call.arguments.iter().filter_map(|argument| type_check(argument, nest)));
    let declined = Expr::call("__builtin_choose_expr", [as_read, made, 0.into()]).prefixed("!");
    // The first part of a search's header becomes a loop that runs once.
    let (close, reopen, test) = match header {
        None => return Wrapper { before: format!("{{ if ({declined}) {{ "), after: " } }" },
        Some(LoopSyntax::While) => ("1)", "while (", ""),
        Some(LoopSyntax::For) => (";)", "for (; ", ""),
        Some(LoopSyntax::ForWithoutTest) => (";)", "for (; ", "1"),
    };
    let wait = support.name("wait");
    let once = format!("(void)(__builtin_expect(--{wait} != 0, 1) || {declined})");
    Wrapper {
        before: format!("{close} {{ long {wait} = {HEAD_START}; {{ {reopen}{once}, {test}"),
        after: " } break; }",
    }
}

fn text(argument: &Argument) -> Expr {
    match argument {
        Argument::Value(origin, from, to) if from != to && *from != Type::INT => place(origin).cast(to.name),
        Argument::Value(origin, ..) | Argument::Array(origin, _) | Argument::Pointer(origin) => place(origin),
        Argument::ElementBytes(origin) => Expr::call("sizeof", [place(origin).prefixed("*")]).cast("long"),
        Argument::Address(origin) => place(origin).address(),
        Argument::Reference(origin, ty) => {
            place(origin).address().cast(format!("{} *", ty.map_or("void", |ty| ty.name)))
        }
    }
}

/// A constant that is true if the host compiler reads the argument's type as we did.
fn type_check(argument: &Argument, nest: &Nest) -> Option<Expr> {
    match argument {
        Argument::Value(origin, ty, _) | Argument::Reference(origin, Some(ty)) => Some(Expr::call(
            "__builtin_types_compatible_p",
            [Expr::call("__typeof__", [place(origin)]), Expr::word(ty.name)],
        )),
        Argument::Array(_, array) => Some(layout_check(&nest.arrays[*array])),
        _ => None,
    }
}
