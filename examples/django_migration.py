"""The tutorial's target. Django 4.2.3 writes this migration's dependencies in the order of a set."""

import django
from django.conf import settings
from django.db import models
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.state import ModelState, ProjectState

settings.configure()
django.setup()


def dependencies() -> list[tuple[str, str]]:
    """What the first migration of `loans` depends on, if a loan refers to a book and to a reader."""
    links = {"book": "books.Book", "reader": "readers.Reader"}
    loan_fields = [(name, models.ForeignKey(to, on_delete=models.PROTECT)) for name, to in links.items()]
    project = ProjectState()
    for app, model, fields in [("books", "Book", []), ("readers", "Reader", []), ("loans", "Loan", loan_fields)]:
        project.add_model(ModelState(app, model, fields))
    changes = MigrationAutodetector(ProjectState(), project)._detect_changes()
    return changes["loans"][0].dependencies


if __name__ == "__main__":
    print(dependencies())
