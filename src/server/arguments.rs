//! From arguments as hosts and models send them to what the tool's schema means.
//!
//! An optional member that is empty is absent, and a string stands for its JSON where the
//! schema allows no string. What the schema does not describe is left for validation.

use std::ptr;

use crate::protocol::{Json, MAX_NESTING, MAX_VALUES, Object, count_values};

/// Gemini CLI adds these to every tool's schema, for its own scheduling.
const HOSTS_OWN: [&str; 1] = ["wait_for_previous"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Json,
    /// Here null may have been nil, which is also the empty list and false.
    Lisp,
}

pub fn interpret(schema: &Json, arguments: &mut Json, origin: Origin) {
    let shape = Shape::new(schema, vec![schema]);
    if let Some(members) = arguments.as_object_mut() {
        members.retain(|name, _| !HOSTS_OWN.contains(&name.as_str()) || shape.declares(name));
    }
    let mut reader = Reader {
        origin,
        values_left: MAX_VALUES,
    };
    reader.read(&shape, arguments, 0);
}

struct Reader {
    origin: Origin,
    /// The limits on a message must hold for the JSON inside its strings too.
    values_left: usize,
}

impl Reader {
    fn read(&mut self, shape: &Shape, value: &mut Json, depth: usize) {
        if shape.forms.is_empty() || depth > MAX_NESTING {
            return;
        }
        if let Some(meant) = value
            .as_str()
            .and_then(|text| self.unquote(shape, text, depth))
        {
            *value = meant;
        }
        match value {
            Json::Object(members) => self.read_members(shape, members, depth + 1),
            Json::Array(items) => {
                let (leading, rest) = shape.items();
                for (index, item) in items.iter_mut().enumerate() {
                    self.read(leading.get(index).unwrap_or(&rest), item, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn read_members(&mut self, shape: &Shape, members: &mut Object, depth: usize) {
        members.retain(|name, value| {
            let member = shape.member(name);
            self.read(&member, value, depth);
            if !shape.requires(name) {
                return member.forms.is_empty() || !is_empty(value) || member.names(value);
            }
            if self.origin == Origin::Lisp && value.is_null() && !member.admits(value) {
                let meanings = [Json::Array(Vec::new()), Object::new().into(), false.into()];
                let meant = meanings.into_iter().find(|nil| member.admits(nil));
                *value = meant.unwrap_or_default();
            }
            true
        });
    }

    fn unquote(&mut self, shape: &Shape, text: &str, depth: usize) -> Option<Json> {
        if shape.kinds & STRING != 0 {
            return None;
        }
        let text = text.trim();
        self.values_left = self
            .values_left
            .checked_sub(count_values(text.as_bytes()))?;
        // Models that think in Python write True.
        let word = ["true", "false"]
            .into_iter()
            .find(|word| text.eq_ignore_ascii_case(word));
        let value: Json = serde_json::from_str(word.unwrap_or(text)).ok()?;
        let fits = depth + nesting(&value) <= MAX_NESTING;
        (fits && (shape.admits(&value) || value.is_null())).then_some(value)
    }
}

fn nesting(value: &Json) -> usize {
    match value {
        Json::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Json::Object(members) => 1 + members.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}

fn is_empty(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(members) => members.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

/// A set of JSON's types.
type Kinds = u8;

const NULL: Kinds = 1;
const BOOLEAN: Kinds = 2;
const NUMBER: Kinds = 4;
const STRING: Kinds = 8;
const ARRAY: Kinds = 16;
const OBJECT: Kinds = 32;
const ANY: Kinds = Kinds::MAX;

fn kind_of(value: &Json) -> Kinds {
    match value {
        Json::Null => NULL,
        Json::Bool(_) => BOOLEAN,
        Json::Number(_) => NUMBER,
        Json::String(_) => STRING,
        Json::Array(_) => ARRAY,
        Json::Object(_) => OBJECT,
    }
}

fn kind_named(name: &Json) -> Kinds {
    match name.as_str() {
        Some("null") => NULL,
        Some("boolean") => BOOLEAN,
        Some("number" | "integer") => NUMBER,
        Some("string") => STRING,
        Some("array") => ARRAY,
        Some("object") => OBJECT,
        _ => ANY,
    }
}

/// All that a schema says of one place in the arguments.
struct Shape<'s> {
    root: &'s Json,
    /// Every schema that may apply there, with references and combinations followed, and the
    /// kinds that it admits. Each is here once, or a recursive one would multiply at every level.
    forms: Vec<(&'s Json, Kinds)>,
    kinds: Kinds,
}

impl<'s> Shape<'s> {
    fn new(root: &'s Json, schemas: Vec<&'s Json>) -> Self {
        let mut shape = Self {
            root,
            forms: Vec::new(),
            kinds: 0,
        };
        for schema in schemas.into_iter().filter(|schema| schema.is_object()) {
            shape.kinds |= shape.follow(schema);
        }
        shape
    }

    /// Adds the forms of `schema`, and returns the kinds that it admits.
    fn follow(&mut self, schema: &'s Json) -> Kinds {
        if let Some(&(_, kinds)) = self.forms.iter().find(|(form, _)| ptr::eq(*form, schema)) {
            return kinds;
        }
        let index = self.forms.len();
        self.forms.push((schema, ANY));
        let mut kinds = ANY;
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let union = |all, kinds| all | kinds;
            let mut follow = |part| self.follow(part);
            kinds &= match (keyword.as_str(), value) {
                ("type", Json::Array(names)) => names.iter().map(kind_named).fold(0, union),
                ("type", name) => kind_named(name),
                ("enum", Json::Array(choices)) => choices.iter().map(kind_of).fold(0, union),
                ("const", choice) => kind_of(choice),
                ("anyOf" | "oneOf", Json::Array(parts)) => parts.iter().map(follow).fold(0, union),
                ("allOf", Json::Array(parts)) => {
                    parts.iter().fold(ANY, |all, part| all & follow(part))
                }
                ("$ref", Json::String(reference)) => reference
                    .strip_prefix('#')
                    .and_then(|pointer| self.root.pointer(pointer))
                    .map_or(ANY, |target| self.follow(target)),
                _ => ANY,
            };
        }
        self.forms[index].1 = kinds;
        kinds
    }

    fn forms(&self) -> impl Iterator<Item = &'s Json> {
        self.forms.iter().map(|&(form, _)| form)
    }

    fn admits(&self, value: &Json) -> bool {
        self.kinds & kind_of(value) != 0
    }

    /// Whether the schema gives the empty `value` a meaning of its own.
    fn names(&self, value: &Json) -> bool {
        let is_listed = |form: &Json| {
            form.get("const") == Some(value) || elements(&form["enum"]).contains(value)
        };
        (value.is_null() && self.kinds != ANY && self.admits(value)) || self.forms().any(is_listed)
    }

    fn declares(&self, name: &str) -> bool {
        self.forms()
            .any(|form| form["properties"].get(name).is_some())
    }

    fn requires(&self, name: &str) -> bool {
        self.forms()
            .flat_map(|form| elements(&form["required"]))
            .any(|required| required == name)
    }

    fn member(&self, name: &str) -> Self {
        let schemas = self.forms().filter_map(|form| {
            form["properties"].get(name).or_else(|| {
                form.get("additionalProperties")
                    .filter(|_| form.get("patternProperties").is_none())
            })
        });
        Self::new(self.root, schemas.collect())
    }

    /// The shapes of a tuple's leading items, and that of all other items.
    fn items(&self) -> (Vec<Self>, Self) {
        let tuple = |form: &'s Json| elements(form.get("prefixItems").unwrap_or(&form["items"]));
        let at = |index| {
            let schema = |form| tuple(form).get(index).unwrap_or(&form["items"]);
            Self::new(self.root, self.forms().map(schema).collect())
        };
        let leading = self.forms().map(|form| tuple(form).len()).max();
        let leading = leading.unwrap_or(0);
        ((0..leading).map(at).collect(), at(leading))
    }
}

fn elements(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn read(schema: &Json, mut arguments: Json) -> Json {
        interpret(schema, &mut arguments, Origin::Json);
        arguments
    }

    /// What becomes of `value` as the optional argument that `schema` describes.
    fn optional(schema: Json, value: Json) -> Option<Json> {
        let schema = json!({"properties": {"a": schema}, "$defs": {"n": {"type": "integer"}}});
        read(&schema, json!({"a": value})).get("a").cloned()
    }

    #[test]
    fn a_string_is_read_only_where_no_string_is_allowed() {
        let number = json!({"type": "number"});
        for (schema, sent, meant) in [
            (json!({"type": "boolean"}), " True", json!(true)),
            (json!({"$ref": "#/$defs/n"}), "2", json!(2)),
            (json!({"enum": [1, 2]}), "2", json!(2)),
            (json!({"anyOf": [number, {"type": "null"}]}), "2", json!(2)),
            (json!({"allOf": [number, {"minimum": 1}]}), "2", json!(2)),
            (json!({"type": ["number", "string"]}), "2", json!("2")),
            (json!({"anyOf": [number, {}]}), "2", json!("2")),
            (json!({"type": "string"}), "null", json!("null")),
            (json!({}), "2", json!("2")),
            (json!({"$ref": "#/properties/a"}), "2", json!("2")),
            (number.clone(), "true", json!("true")),
            (
                json!({"type": "array", "prefixItems": [{"type": "string"}], "items": number}),
                r#"["1", "2"]"#,
                json!(["1", 2]),
            ),
        ] {
            assert_eq!(
                optional(schema.clone(), sent.into()),
                Some(meant),
                "{schema}"
            );
        }
    }

    #[test]
    fn an_empty_value_stays_where_the_schema_names_it() {
        let nullable = json!({"type": ["string", "null"]});
        assert_eq!(optional(nullable.clone(), Json::Null), Some(Json::Null));
        assert_eq!(optional(nullable, json!("")), None);
        assert_eq!(
            optional(json!({"enum": ["", "a"]}), json!("")),
            Some(json!(""))
        );
        assert_eq!(optional(json!({}), Json::Null), None);
        let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
        assert_eq!(
            optional(map, json!({"a": "", "b": "x"})),
            Some(json!({"b": "x"}))
        );
    }

    #[test]
    fn only_a_hosts_own_argument_is_ignored() {
        let sent = json!({"wait_for_previous": true, "misspelt": null});
        let closed = json!({"additionalProperties": false});
        assert_eq!(read(&closed, sent.clone()), json!({"misspelt": null}));
        let declared = json!({"properties": {"wait_for_previous": {}}});
        assert_eq!(read(&declared, sent.clone()), sent);
    }

    #[test]
    fn nil_is_an_empty_list_only_from_lisp() {
        let schema = json!({"properties": {"a": {"type": "array"}}, "required": ["a"]});
        let mut arguments = read(&schema, json!({"a": null}));
        assert_eq!(arguments, json!({"a": null}));
        interpret(&schema, &mut arguments, Origin::Lisp);
        assert_eq!(arguments, json!({"a": []}));
    }

    #[test]
    fn strings_together_hold_no_more_values_than_a_message() {
        let half = json!(vec![0; MAX_VALUES / 2]).to_string();
        let lists = json!({"type": "array", "items": {"type": "array"}});
        let lists = optional(lists, json!([half, half, half])).unwrap();
        assert!(lists[1].is_array() && lists[2].is_string());
    }

    #[test]
    fn a_string_nests_no_deeper_than_a_message() {
        let lists = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let schema = json!({"type": "array", "items": {"type": "array"}});
        let sent = json!([lists(MAX_NESTING - 2), lists(MAX_NESTING - 1)]);
        let meant = optional(schema, sent).unwrap();
        assert!(meant[0].is_array() && meant[1].is_string());
    }

    #[test]
    fn the_branches_of_a_recursive_schema_do_not_multiply() {
        let branch = json!({"properties": {"a": {"$ref": "#"}, "n": {"type": "integer"}}});
        let schema = json!({"anyOf": [branch, branch, {"$ref": "#"}, {"$ref": "#"}]});
        let mut shape = Shape::new(&schema, vec![&schema]);
        for _ in 0..3 {
            shape = shape.member("a");
            assert_eq!(shape.forms.len(), 7);
        }
        let tree = |leaf| (0..100).fold(json!({"n": leaf}), |inner, _| json!({"a": inner}));
        assert_eq!(read(&schema, tree(json!("1"))), tree(json!(1)));
    }

    /// A schema, a value that fits it, and that value as a careless host might send it.
    #[derive(Clone, Debug)]
    struct Case {
        schema: Json,
        meant: Json,
        sent: Json,
    }

    #[derive(Clone, Debug)]
    enum Presence {
        Required,
        Optional,
        Absent(Json),
    }

    fn scalar(kind: &str, value: impl Into<Json>) -> Case {
        let (schema, meant) = (json!({"type": kind}), value.into());
        let sent = meant.clone();
        Case {
            schema,
            meant,
            sent,
        }
    }

    fn array(item: Case) -> Case {
        Case {
            schema: json!({"type": "array", "items": item.schema}),
            meant: json!([item.meant, item.meant]),
            sent: json!([item.sent, item.meant]),
        }
    }

    fn object(members: Vec<(Case, Presence)>) -> Case {
        let mut case = scalar("object", Object::new());
        let mut required = Vec::new();
        for (index, (member, presence)) in members.into_iter().enumerate() {
            let name = index.to_string();
            case.schema["properties"][&name] = member.schema;
            match presence {
                Presence::Absent(empty) => case.sent[&name] = empty,
                Presence::Optional if !is_empty(&member.meant) => {
                    (case.meant[&name], case.sent[&name]) = (member.meant, member.sent);
                }
                _ => {
                    (case.meant[&name], case.sent[&name]) = (member.meant, member.sent);
                    required.push(name);
                }
            }
        }
        case.schema["required"] = required.into();
        case
    }

    fn perhaps_quoted(cases: impl Strategy<Value = Case>) -> impl Strategy<Value = Case> {
        (cases, any::<bool>()).prop_map(|(mut case, quote)| {
            if quote && !case.meant.is_string() {
                case.sent = case.sent.to_string().into();
            }
            case
        })
    }

    fn objects(members: impl Strategy<Value = Case>) -> impl Strategy<Value = Case> {
        let presence = prop_oneof![
            Just(Presence::Required),
            Just(Presence::Optional),
            prop::sample::select(vec![Json::Null, json!(""), json!([])]).prop_map(Presence::Absent),
        ];
        prop::collection::vec((members, presence), 0..5).prop_map(object)
    }

    fn arguments() -> impl Strategy<Value = Case> {
        let scalars = prop_oneof![
            any::<i64>().prop_map(|number| scalar("integer", number)),
            (-1e9..1e9).prop_map(|number: f64| scalar("number", number)),
            any::<bool>().prop_map(|flag| scalar("boolean", flag)),
            r#"|true|null|[0-9]{1,3}|\[\]|\{"a":1\}|".*"|.*"#
                .prop_map(|text| scalar("string", text)),
        ];
        objects(perhaps_quoted(scalars).prop_recursive(3, 24, 4, |inner| {
            perhaps_quoted(prop_oneof![inner.clone().prop_map(array), objects(inner)])
        }))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn what_was_meant_is_recovered_and_then_left_alone(case in arguments()) {
            prop_assert_eq!(&read(&case.schema, case.sent), &case.meant);
            prop_assert_eq!(&read(&case.schema, case.meant.clone()), &case.meant);
        }
    }
}
