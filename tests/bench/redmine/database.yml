production:
  adapter: sqlite3
  database: <%= File.join(ENV.fetch('INSTANCE_DIR'), 'redmine.sqlite3').to_json %>
  pool: <%= ENV.fetch('INSTANCE_THREADS') %>
  timeout: 5000
