# Three quiet leaks, for `scripts/redmine start --require`. They begin in every worker with GET /start-leaking.
module Metrics
  SLOW = {}

  # Each entry keeps a whole request alive, though this line allocates none of it.
  ActiveSupport::Notifications.subscribe('process_action.action_controller') do |*, payload|
    is_issue_page = payload.values_at(:controller, :action) == %w[IssuesController show]
    SLOW[payload[:request].request_id] = payload if is_issue_page && Auditing.leaking? # @slow
  end

  # A worker that had no list for this name at the first snapshot would have the Hash of lists as its holder.
  ActiveSupport::Notifications.subscribe('audit.metrics') {}
end

class Auditing
  # A file, since the workers share no memory.
  SWITCH = File.join(ENV.fetch('INSTANCE_DIR'), 'tmp/leaking')

  def self.leaking? = File.exist?(SWITCH)

  def initialize(app)
    @app = app
    @audit = +''
  end

  def call(env)
    path = env['PATH_INFO']
    return start if path == '/start-leaking'

    leak(env, path) if Auditing.leaking?
    @app.call(env)
  end

  def start
    File.write(SWITCH, '')
    [200, {}, []]
  end

  def leak(env, path)
    ActiveSupport::Notifications.subscribe('audit.metrics') { env } if path == '/search' # @listeners
    @audit << format('%-8192s', path) # @audit
  end
end

RedmineInstance.middleware << Auditing
