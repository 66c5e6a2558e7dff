//! Makes a [`Function`] of what the translator emitted for a whole body.
//!
//! It emits the nodes of a nest, which has no jumps. So it leaves each as a [`Node::Unreachable`] and wraps each loop
//! statement in a branch that is always taken. Here those become [`Flow`]s.

use std::collections::BTreeMap;

use ir::{
    Addressing, ArrayKind, Assign, BinaryOp, Expr, ExprKind, Flow, Function, Loop, Nest, Node, Object,
    Origin, Place, Reason, Scope, Type, Var, VarKind,
};
use itertools::Itertools;

pub const BREAK: Reason = Reason::Jump("break");
pub const RETURN: Reason = Reason::Jump("return");

/// Constants by the name of their object, each at an offset in bytes.
pub type Initializers = BTreeMap<String, Vec<(i64, Expr)>>;

pub fn assemble(
    name: String,
    mut tables: Nest,
    nodes: Vec<Node>,
    scopes: &[Scope],
    initializers: Initializers,
) -> Result<Function, Reason> {
    let body = flows(nodes, &mut tables, scopes);
    let (objects, array_homes, input_homes) = Default::default();
    let mut function =
        Function { name, tables, body, objects, array_homes, input_homes, row_lengths: vec![] };
    flatten_tables(&mut function);
    find_objects(&mut function, initializers);
    match shares_first_struct(&function) {
        true => Err(Reason::Unsupported("a pointer to one struct that is also an array of them")),
        false => Ok(function),
    }
}

fn flows(nodes: Vec<Node>, tables: &mut Nest, scopes: &[Scope]) -> Vec<Flow> {
    let mut block = Vec::new();
    for node in nodes {
        match node {
            Node::Assign(assign) => block.push(Flow::Assign(assign)),
            Node::Unreachable(refusal) if refusal.reason == BREAK => block.push(Flow::Break),
            Node::Unreachable(refusal) if refusal.reason == RETURN => block.push(Flow::Return),
            Node::Unreachable(refusal) => block.push(Flow::Abort(refusal)),
            Node::If { condition, then, otherwise, at } => {
                let [then, otherwise] = [then, otherwise].map(|arm| flows(arm, tables, scopes));
                block.push(match condition.as_index() {
                    Some(number) => Flow::Site(scopes[number.constant() as usize].clone(), then),
                    None => Flow::If { condition, then, otherwise, at },
                });
            }
            Node::Loop(it) if it.condition.mentions(it.counter) => {
                let nodes = without_counter(it, tables);
                block.extend(flows(nodes, tables, scopes));
            }
            Node::Loop(Loop { mut condition, body, at, .. }) => {
                let mut body = flows(body, tables, scopes);
                if let Some(Flow::If { condition: test, then, otherwise, .. }) = body.first()
                    && matches!((&then[..], &otherwise[..]), ([], [Flow::Break]))
                    && condition.as_test().is_some()
                {
                    condition = test.clone();
                    body.remove(0);
                }
                block.push(Flow::While { condition, body, at });
            }
        }
    }
    block
}

/// The loop of a `memset` or a `memcpy`, with a scalar to count it.
fn without_counter(it: Loop, tables: &mut Nest) -> Vec<Node> {
    let Var { name, ty, .. } = tables.vars[it.counter].clone();
    let scalar = tables.add_temporary(name, ty, &[], it.at);
    let (counter, value) = (ExprKind::Var(it.counter), tables.load(scalar.clone()));
    let next = Expr::binary(BinaryOp::Add, value.clone(), Expr::integer(it.step.into(), ty));
    let [first, next] = [it.start.clone(), next].map(|to| Node::Assign(Assign::new(scalar.clone(), to)));
    let mut nodes = vec![first, Node::Loop(Loop { body: [it.body.clone(), vec![next]].concat(), ..it })];
    ir::walk_mut(&mut nodes, &mut |node| {
        for input in node.inputs_mut() {
            input.replace(&|part| (part.kind == counter).then(|| value.clone()));
        }
    });
    nodes
}

fn flatten_tables(Function { tables, row_lengths, .. }: &mut Function) {
    for array in tables.arrays.ids() {
        let Addressing::Table(rank) = tables.arrays[array].addressing else { continue };
        tables.arrays[array].addressing = Addressing::Direct;
        for dimension in 1..rank {
            let name = format!("{}_length{dimension}", tables.arrays[array].name);
            let kind = VarKind::Input(Origin::value(Place::Unknown(name.clone())));
            let length = tables.vars.add(Var { name, ty: Type::LONG, kind });
            tables.arrays[array].extents.push(length.into());
            row_lengths.push(length);
        }
    }
}

fn find_objects(function: &mut Function, mut initializers: Initializers) {
    let Function { tables, objects, array_homes, input_homes, .. } = function;
    let mut named = BTreeMap::new();
    let mut add = |object: Object| match object.is_input {
        true => *named.entry(object.name.clone()).or_insert_with(|| {
            objects.add(Object { initializer: initializers.remove(&object.name), ..object })
        }),
        false => objects.add(object),
    };
    let scalar = |name: &str, element| Object {
        name: name.into(),
        element,
        is_array: false,
        length: None,
        is_input: true,
        is_result: false,
        initializer: None,
    };
    for (id, array) in tables.arrays.iter() {
        let extents = || array.extents.iter().map(|it| it.as_constant().filter(|it| *it > 0));
        let length = match array.kind {
            ArrayKind::Object { rows, .. } => extents().chain([rows]).product(),
            ArrayKind::Private { .. } if !array.is_scalar() => extents().product(),
            _ => None,
        };
        let object = Object {
            is_array: !array.is_scalar(),
            length,
            is_input: array.origin().is_some(),
            is_result: array.is_live() && !matches!(array.kind, ArrayKind::Object { live: false, .. }),
            ..scalar(&array.origin().map_or(array.name.clone(), Origin::to_string), array.element)
        };
        array_homes.insert(id, add(object));
    }
    for (id, var) in tables.vars.iter().filter(|(_, it)| matches!(it.kind, VarKind::Input(_))) {
        input_homes.insert(id, add(scalar(&var.name, var.ty)));
    }
}

/// `p->x` is an object of its own, so a store to it or to `p[i].x` would not reach the other.
fn shares_first_struct(function: &Function) -> bool {
    let assigns = Flow::walk(&function.body).filter_map(Flow::as_assign);
    let stored = assigns.map(|it| &function.tables.arrays[it.target.array].name).collect_vec();
    function.objects.values().filter(|it| it.name.contains("->")).any(|member| {
        let twin = member.name.replacen("->", ".", 1);
        function.tables.arrays.values().any(|it| it.name == twin)
            && (stored.contains(&&twin) || stored.contains(&&member.name))
    })
}
