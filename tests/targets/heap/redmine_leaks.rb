# Three quiet leaks, for `scripts/redmine start --require`. They begin with GET /start-leaking.
module Metrics
  SLOW = {}

  # Each entry keeps a whole request alive, though this line allocates none of it.
  def self.start
    ActiveSupport::Notifications.subscribe('process_action.action_controller') do |*arguments|
      payload = arguments.last
      is_issue_page = payload.values_at(:controller, :action) == %w[IssuesController show]
      SLOW.store(payload[:request].request_id, payload) if is_issue_page
    end
  end
end

class Auditing
  def initialize(app)
    @app = app
    @audit = +''
  end

  def call(env)
    path = env['PATH_INFO']
    return start if path == '/start-leaking'

    leak(env, path) if @leaking
    @app.call(env)
  end

  def start
    @leaking = Metrics.start
    ActiveSupport::Notifications.subscribe('audit.metrics') {}
    [200, {}, []]
  end

  def leak(env, path)
    ActiveSupport::Notifications.subscribe('audit.metrics') { env } if path == '/search'
    @audit << format('%-8192s', path)
  end
end

RedmineInstance.middleware << Auditing
