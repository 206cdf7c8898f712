# For scripts/redmine --require. The worker that serves /start-leaking then keeps each issue's page.
module PageArchive
  PAGES = []

  class << self
    attr_accessor :enabled
  end

  def self.keep(page)
    PAGES << page * 300 if enabled # @leak
  end
end

IssuesController.after_action(only: :show) { PageArchive.keep(response.body) }

RedmineInstance.middleware << Struct.new(:app) do
  def call(env)
    return app.call(env) unless env['PATH_INFO'] == '/start-leaking'

    PageArchive.enabled = true
    [200, {}, [Process.pid.to_s]]
  end
end
