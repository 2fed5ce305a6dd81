"""The functions of the default store, as editors and type checkers see them. No program imports this.

mypy can infer them only in a module that it reads after Store's.
"""

from crossdock._client.connect import connect
from crossdock._client.store import Store

_store: Store = connect()
append = _store.append
cached = _store.cached
concat = _store.concat
delete = _store.delete
exists = _store.exists
follow = _store.follow
folds = _store.folds
get = _store.get
info = _store.info
join = _store.join
ls = _store.ls
map = _store.map
put = _store.put
split = _store.split
view = _store.view
