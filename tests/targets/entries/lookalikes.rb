# The frames of Rake and of a queue, for Rubies that have neither installed.
module Rake
  class Task
    def initialize(name, &action)
      @name = name
      @action = action
    end

    def execute
      @action.call
    end
  end
end

class BaseJob
  def perform(count)
    count.times { Object.new }
  end
end

class MailJob < BaseJob; end
class PingJob < BaseJob; end

[['first', 1000], ['second', 2000]].each { |name, count| Rake::Task.new(name) { count.times { Object.new } }.execute }
[[MailJob, 3000], [PingJob, 4000]].each { |job, count| job.new.perform(count) }
