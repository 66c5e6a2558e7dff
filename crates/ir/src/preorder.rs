//! The walk that all trees share.

/// The `roots` and all nodes below them, each before its children and those in order.
pub fn preorder<'a, T, Children>(
    roots: &'a [T],
    children: impl Fn(&'a T) -> Children,
) -> impl Iterator<Item = &'a T>
where
    Children: IntoIterator<Item = &'a T, IntoIter: DoubleEndedIterator>,
{
    let mut pending: Vec<_> = roots.iter().rev().collect();
    std::iter::from_fn(move || {
        pending.pop().inspect(|&next| pending.extend(children(next).into_iter().rev()))
    })
}
