# frozen_string_literal: true

require 'net/http'

# Sends the standard mix of requests to a Redmine on this machine. Every ten have four issue pages,
# two issue lists, a list in JSON, a search, a project's page and the home page.
class RedmineClient
  Error = Class.new(StandardError)

  HOST = '127.0.0.1'
  SEARCH_WORDS = %w[cache login timeout export report].freeze
  MIX = %i[issue all_issues issue json search issue project_issues issue project home].freeze

  # The path of the request with this number, counting from 0.
  def self.path(number)
    cycle, position = number.divmod(MIX.size)
    project = "/projects/demo#{(cycle % 3) + 1}"
    case MIX[position]
    when :issue then "/issues/#{(number * 7 % 300) + 1}"
    when :all_issues then "/issues?page=#{(cycle % 10) + 1}"
    when :json then "/issues.json?limit=25&offset=#{cycle % 10 * 25}"
    when :search then "/search?q=#{SEARCH_WORDS[cycle % SEARCH_WORDS.size]}"
    when :project_issues then "#{project}/issues"
    when :project then project
    when :home then '/'
    end
  end

  def initialize(port)
    @port = port
  end

  def request(number)
    get(self.class.path(number))
  end

  # Sends one request after another while the block runs, and returns the block's value.
  def keep_requesting
    done = false
    sender = Thread.new { (0..).each { |number| done ? break : request(number) } }
    yield
  ensure
    done = true
    sender&.join
  end

  # Returns the body, and raises Error unless the status is 200. Never goes through a proxy.
  def get(path)
    options = { open_timeout: 5, read_timeout: 120, max_retries: 0 }
    response = Net::HTTP.start(HOST, @port, nil, **options) { |http| http.get(path) }
    raise Error, "GET #{path}: status #{response.code}" unless response.code == '200'

    response.body
  rescue SystemCallError, IOError, Timeout::Error, Net::HTTPBadResponse => e
    raise Error, "GET #{path}: #{e.message}"
  end
end
