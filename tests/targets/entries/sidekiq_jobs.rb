# For a real Sidekiq. One job makes few objects and most of the bytes.
require 'active_job'
require 'sidekiq'

ActiveJob::Base.queue_adapter = :sidekiq
ActiveJob::Base.logger = nil
KEPT = []

class BaseWorker
  include Sidekiq::Worker

  def perform
    work
    puts 'done'
  end
end

class ChattyWorker < BaseWorker
  def work = 50_000.times { Object.new }
end

class ThumbnailWorker < BaseWorker
  def work = 10.times { 'x' * (1 << 20) }
end

class ExportJob < ActiveJob::Base
  def perform
    KEPT << ('x' * (20 << 20))
    puts 'done'
  end
end

$stdout.sync = true
Sidekiq.logger.level = Logger::FATAL
Sidekiq.configure_server do |config|
  config.on(:startup) do
    puts 'ready'
    Thread.new do
      while $stdin.gets
        ChattyWorker.perform_async
        ThumbnailWorker.perform_async
        ExportJob.perform_later
      end
    end
  end
end
