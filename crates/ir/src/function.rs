//! A whole function as it was written, for the machines that run all of one and not only its nests.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{
    Access, Arena, ArrayId, Expr, ExprKind, Id, Label, Nest, Node, Place, Position, Type, VarId, VarKind,
};

pub type ObjectId = Id<Object>;

#[derive(Debug, Clone)]
pub struct Function {
    pub name: String,
    /// Its statements, variables and arrays. What counts its loops are scalars like any other.
    pub code: Nest,
    /// The blocks that are one loop statement of the source, with its first clause. A nest may run in their place.
    pub scopes: BTreeMap<Label, Scope>,
    pub objects: Arena<Object>,
    /// The object that holds each array, and each input.
    pub array_homes: BTreeMap<ArrayId, ObjectId>,
    pub input_homes: BTreeMap<VarId, ObjectId>,
    /// A table of pointers is taken for rows that lie side by side. These inputs say how long they are.
    pub row_lengths: Vec<VarId>,
}

/// A piece of storage that overlaps no other. Each pointer that the function is given leads to one of its own.
#[derive(Debug, Clone)]
pub struct Object {
    pub name: String,
    /// Of an array of structs, the type of one member.
    pub element: Type,
    pub is_array: bool,
    /// The elements of an array, if it is declared with so many.
    pub length: Option<i64>,
    /// Whether it has a value on entry.
    pub is_input: bool,
    /// Whether the caller can see the value that is left in it.
    pub is_result: bool,
    /// Constants, each at an offset in bytes. With an initializer, all else is zero.
    pub initializer: Option<Vec<(i64, Expr)>>,
}

/// How the code of a nest reaches the function's variables.
#[derive(Debug, Clone)]
pub struct Scope {
    /// The loop's bytes in the preprocessed text.
    pub span: Range<usize>,
    /// The variables that are not simply the function's objects of the same name. None if one cannot be reached.
    pub locals: BTreeMap<Place, Option<Meaning>>,
}

#[derive(Debug, Clone)]
pub enum Meaning {
    /// Of a scalar. One that may be assigned is a load.
    Value(Expr),
    /// Of a pointer or an array: the element that it leads to.
    Address(Access),
}

impl Function {
    pub fn scope(&self, node: &Node) -> Option<&Scope> {
        if let Node::Block { label, .. } = node { self.scopes.get(label) } else { None }
    }

    /// What a place means at a loop. The members of an array of structs are told apart by their `name`.
    pub fn meaning(&self, scope: &Scope, place: &Place, name: &str) -> Option<Meaning> {
        if scope.locals.contains_key(place.root()) {
            return scope.locals.get(place).filter(|_| name == place.to_string())?.clone();
        }
        let tables = &self.code;
        let at = Position(scope.span.start as u32);
        let array = tables.arrays.iter().find(|(_, array)| array.origin().is_some() && array.name == name);
        if let Some((array, declared)) = array {
            let subscripts = vec![
                Expr::integer(0, Type::LONG);
                declared.extents.len() + usize::from(declared.is_memory())
            ];
            let first = Access { array, subscripts, at };
            return Some(match declared.is_memory() {
                true => Meaning::Address(first),
                false => Meaning::Value(tables.load(first)),
            });
        }
        let (var, declared) = tables.vars.iter().find(|(_, var)| var.name == name)?;
        Some(Meaning::Value(match &declared.kind {
            VarKind::Derived(value) if value.loads().next().is_none() => value.clone(),
            _ => Expr::new(ExprKind::Var(var), declared.ty),
        }))
    }
}
