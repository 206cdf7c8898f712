# Real controllers, jobs and tasks. Each allocates Markers, of which the tests know the number.
require 'action_controller'
require 'action_view'
require 'active_job'
require 'rack/mock'
require 'rake'

Marker = Class.new
def mark(count) = count.times { Marker.new }

class ShopController < ActionController::Base
  before_action { mark(100) }

  def index = render(inline: '<% mark(1000) %>')
end

class OrdersController < ShopController
  def show
    ExportJob.perform_now
    head :ok
  end
end

class CartsController < ShopController; end

class ShopJob < ActiveJob::Base
  before_perform { mark(7) }

  def perform = work
end

class ExportJob < ShopJob
  def work = mark(300)
end

class ImportJob < ShopJob
  def work = mark(400)
end

class Sweeper
  def perform = mark(50)

  def run = 2.times { step }

  def step = mark(30)
end

extend Rake::DSL
namespace(:db) do
  task(:connect) { mark(11) }
  task(seed: :connect) do
    Sweeper.new.perform
    Rake::Task['db:index'].invoke
  end
  task(:index) { mark(13) }
end
task(:work) { ImportJob.perform_later }

ActiveJob::Base.logger = nil
ActiveJob::Base.queue_adapter = :inline
$stdout.sync = true
puts 'ready'
$stdin.gets
[[OrdersController, :index], [OrdersController, :show], [CartsController, :index], [OrdersController, :index]]
  .each { |controller, action| controller.action(action).call(Rack::MockRequest.env_for('/')) }
ExportJob.perform_later
%w[db:seed work].each { Rake::Task[_1].invoke }
Sweeper.new.run
mark(5)
puts 'done'
$stdin.gets
