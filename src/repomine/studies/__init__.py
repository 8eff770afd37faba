"""The built-in studies, and the loader that finds them and users' own.

Each file or folder here is a study, unless its name begins with an underscore. It defines `study`, and
perhaps a `page` beside it or in the folder's `page.py`. It reaches its own modules by relative imports, so
that a copy of it is a whole study of the user's.
"""

from repomine.studies._flags import REQUIRED, Flag, flags_of_fields
from repomine.studies._loading import BUILT_IN
from repomine.studies._reports import report_of, write_report
from repomine.studies._study import Study, study

__all__ = ["BUILT_IN", "REQUIRED", "Flag", "Study", "flags_of_fields", "report_of", "study", "write_report"]
