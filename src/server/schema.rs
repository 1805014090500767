//! A tool's JSON Schema: made acceptable to every host, compiled, and checked against.

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::json;

use super::budget::prefix;
use crate::protocol::Json;

const LOCATION: &str = "tool:///schema";
/// Problems that one error lists; a few are enough to correct the call.
const MAX_PROBLEMS: usize = 5;
/// A problem may quote the client's value, which can be of any size.
const MAX_PROBLEM_CHARS: usize = 300;

pub struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl Schema {
    /// Also fills into `schema` what hosts insist on.
    pub fn compile(schema: &mut Json) -> Result<Self, String> {
        let fields = schema.as_object_mut().ok_or("a schema must be an alist")?;
        if fields.entry("type").or_insert("object".into()) != "object" {
            return Err(r#"its type must be "object""#.to_owned());
        }
        fields.entry("properties").or_insert(Json::Null);
        normalize(schema);
        let mut compiler = Compiler::new();
        // With no loader for any scheme, `$ref` cannot read a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut schemas = Schemas::new();
        let explain = |error| match error {
            CompileError::ValidationError { src, .. } => describe(&src),
            other => format!("{other:#}"),
        };
        compiler
            .add_resource(LOCATION, schema.clone())
            .map_err(explain)?;
        let root = compiler.compile(LOCATION, &mut schemas).map_err(explain)?;
        Ok(Self { schemas, root })
    }

    /// The error names each field that is wrong.
    pub fn check(&self, value: &Json) -> Result<(), String> {
        self.schemas
            .validate(value, self.root)
            .map_err(|error| describe(&error))
    }
}

/// Lisp writes an empty object or array as nil, and hosts reject an array without `items`.
fn normalize(schema: &mut Json) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    fields.retain(|keyword, value| {
        let is_empty = value.is_null() || (keyword == "properties" && *value == json!([]));
        if is_empty && keyword == "properties" {
            *value = json!({});
        }
        !value.is_null() || keyword == "const" || keyword == "default"
    });
    if fields.get("type").is_some_and(|kind| kind == "array") {
        fields.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in fields {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Json::Object(members)) => {
                members.values_mut().for_each(|member| {
                    if member.is_null() {
                        *member = json!({});
                    }
                    normalize(member);
                })
            }
            ("anyOf" | "oneOf" | "allOf", Json::Array(members)) => {
                members.iter_mut().for_each(normalize)
            }
            ("items" | "additionalProperties", member) => normalize(member),
            _ => {}
        }
    }
}

fn describe(error: &ValidationError) -> String {
    let mut problems = Vec::new();
    collect_leaves(error, &mut problems);
    problems.join("; ")
}

fn collect_leaves(error: &ValidationError, problems: &mut Vec<String>) {
    if problems.len() == MAX_PROBLEMS {
        return;
    }
    if error.causes.is_empty() {
        let place = error.instance_location.to_string();
        let problem = match place.strip_prefix('/') {
            Some(field) => format!("{field}: {}", error.kind),
            None => error.kind.to_string(),
        };
        problems.push(prefix(&problem, MAX_PROBLEM_CHARS).to_owned());
    }
    error
        .causes
        .iter()
        .for_each(|cause| collect_leaves(cause, problems));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_in_what_hosts_insist_on() {
        let mut schema =
            json!({"required": null, "properties": {"a": {"type": "array"}, "b": null}});
        Schema::compile(&mut schema).unwrap();
        let expected =
            json!({"type": "object", "properties": {"a": {"type": "array", "items": {}}, "b": {}}});
        assert_eq!(schema, expected);
    }

    #[test]
    fn an_error_names_the_field() {
        let mut schema =
            json!({"properties": {"a": {"type": "array", "items": {"type": "string"}}}});
        let problem = Schema::compile(&mut schema)
            .unwrap()
            .check(&json!({"a": ["x", 1]}));
        assert_eq!(problem.unwrap_err(), "a/1: want string, but got number");
    }

    #[test]
    fn a_reference_reads_no_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        let mut schema = json!({"$ref": format!("file://{}", file.path().display())});
        assert!(Schema::compile(&mut schema).is_err());
    }
}
