"""Prints what the JSON Schema in the argument has against the YAML on stdin."""

import json
import sys

import jsonschema
import yaml

schema = json.loads(sys.argv[1])
validator = jsonschema.validators.validator_for(schema)
validator.check_schema(schema)
for error in validator(schema).iter_errors(yaml.safe_load(sys.stdin)):
    print(error.message)
