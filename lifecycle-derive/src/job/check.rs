use syn::{Attribute, Data, DeriveInput};

use super::Job;
use crate::errors::Errors;
use crate::postcard;
use crate::setting::storable_label;

pub fn check(job: &Job<'_>, errors: &Errors) {
    struct_or_enum(job.input, errors);
    settings_are_on_the_type(job.input, errors);
    storable_label("kind", job.kind.as_ref(), errors);
    if job.schema.is_postcard() {
        postcard::check_definition(job.input, errors);
    }
    if job.states.is_some() {
        no_standard_settings(job, errors);
        return;
    }
    storable_label("owner", job.policy.owner.as_ref(), errors);
    for value in [&job.output, &job.checkpoint, &job.edits, &job.error].into_iter().flatten() {
        value.check(Some(&job.schema), errors);
    }
}

fn struct_or_enum(input: &DeriveInput, errors: &Errors) {
    if let Data::Union(data) = &input.data {
        errors.at(data.union_token, "`Lifecycle` is derived on a struct or an enum");
    }
}

fn settings_are_on_the_type(input: &DeriveInput, errors: &Errors) {
    let refuse = |attrs: &[Attribute]| {
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("lifecycle")) {
            errors.at(attr, "a job's settings go on the type, not on a field or a variant");
        }
    };
    match &input.data {
        Data::Struct(data) => data.fields.iter().for_each(|field| refuse(&field.attrs)),
        Data::Enum(data) => {
            for variant in &data.variants {
                refuse(&variant.attrs);
                variant.fields.iter().for_each(|field| refuse(&field.attrs));
            }
        }
        Data::Union(_) => {}
    }
}

fn no_standard_settings(job: &Job<'_>, errors: &Errors) {
    for key in &job.standard_keys {
        let cure = match key.to_string().as_str() {
            "output" | "error" => "give the ending `data = Type`",
            "deadlines" => "give a state `after(..)` or `overdue = ..`",
            _ => "remove it",
        };
        errors.at(key, format!("`{key}` is for the standard lifecycle; with `states`, {cure}"));
    }
}
